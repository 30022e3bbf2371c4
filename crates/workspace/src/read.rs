//! Reading a range of lines, in memory that does not grow with the file.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;

use encoding_rs::UTF_8;
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::lines::clip;
use crate::open::{open_file, read_all};
use crate::text::{SAMPLE, encoding_of};
use crate::{FileError, Stop, Text, is_image, size};

/// A text file up to this size is loaded whole. A larger one is streamed.
pub const MAX_LOADED: u64 = 2 << 20;
/// How much is shown of a line that would not fit even alone.
const LINE_START: usize = 1000;

/// A file, opened to be shown.
#[derive(Debug)]
pub enum Contents {
    /// The bytes of a file of modest size, for [`Text::new`].
    Loaded(Vec<u8>),
    /// The bytes of an image, for [`fit_image`](crate::fit_image).
    Image(Vec<u8>),
    /// A file too large to load.
    Large(LargeFile),
}

impl Contents {
    /// Opens the regular file at the real path `path`.
    pub fn open(path: &Path) -> Result<Contents, FileError> {
        let (file, size) = open_file(path)?;
        if size > MAX_LOADED {
            let mut head = vec![0; 8 * SAMPLE];
            file.read_exact_at(&mut head, 0)?;
            if !is_image(&head) {
                return Ok(Contents::Large(LargeFile { file, size, head }));
            }
        }
        let bytes = read_all(&file, size)?;
        Ok(if is_image(&bytes) { Contents::Image(bytes) } else { Contents::Loaded(bytes) })
    }
}

/// Which lines to show.
#[derive(Clone, Copy, Debug)]
pub struct Window {
    /// The first line, from 1.
    pub first: usize,
    /// The most lines.
    pub lines: usize,
    /// The most bytes.
    pub bytes: usize,
}

/// Some lines of a file.
#[derive(Debug)]
pub struct Excerpt {
    /// The lines, each with `\n` for its ending.
    pub text: String,
    /// Their numbers. Past the end of the file, it is the empty range after the last line.
    pub lines: Range<usize>,
    /// Whether a line was cut short.
    pub clipped: bool,
    /// Whether the file goes on.
    pub more: bool,
}

impl Text<'_> {
    /// The lines in `window`.
    pub fn excerpt(&self, window: Window) -> Result<Excerpt, FileError> {
        Ok(excerpt(self.view().as_bytes(), b'\n', window, &|| false)?)
    }
}

/// A file that is read as a stream.
#[derive(Debug)]
pub struct LargeFile {
    file: File,
    /// Its size in bytes.
    pub size: u64,
    head: Vec<u8>,
}

impl LargeFile {
    /// The lines in `window`. Reaching them takes one pass over what lies before.
    pub fn excerpt(&self, window: Window, stop: Stop) -> Result<Excerpt, FileError> {
        // The sample must not end inside a character, which would pass for a legacy encoding.
        let whole = self.head.iter().rposition(|&byte| byte & 0xC0 != 0x80).unwrap_or(0);
        let (encoding, mark) =
            encoding_of(&self.head[..whole]).ok_or(FileError::Binary(self.size))?;
        let head = encoding.decode(&self.head).0;
        let ending = if head.contains('\r') && !head.contains('\n') { b'\r' } else { b'\n' };
        let mut file = &self.file;
        io::Seek::seek(&mut file, io::SeekFrom::Start(mark as u64))?;
        let decoded = DecodeReaderBytesBuilder::new()
            .bom_sniffing(false)
            .encoding(Some(encoding).filter(|&encoding| encoding != UTF_8))
            .build(file);
        Ok(excerpt(BufReader::with_capacity(128 << 10, decoded), ending, window, stop)?)
    }
}

fn excerpt(mut input: impl BufRead, ending: u8, window: Window, stop: Stop) -> io::Result<Excerpt> {
    let first = 1 + skip_lines(&mut input, ending, window.first.saturating_sub(1), stop)?.0;
    let mut excerpt =
        Excerpt { text: String::new(), lines: first..first, clipped: false, more: false };
    let mut bytes = Vec::new();
    while !input.fill_buf()?.is_empty() {
        excerpt.more = true;
        if excerpt.lines.len() == window.lines {
            break;
        }
        bytes.clear();
        input.by_ref().take(window.bytes as u64 + 1).read_until(ending, &mut bytes)?;
        let text = bytes.strip_suffix(b"\r\n").or_else(|| bytes.strip_suffix(&[ending]));
        let mut line = String::from_utf8_lossy(text.unwrap_or(&bytes));
        let is_clipped = text.is_none() && bytes.len() > window.bytes;
        if is_clipped {
            let length = bytes.len() as u64 + skip_lines(&mut input, ending, 1, stop)?.1;
            let start = clip(&line, 0, LINE_START.min(window.bytes / 2));
            line = format!("{start} [cut: this line has {}]", size(length)).into();
        }
        if !excerpt.lines.is_empty() && excerpt.text.len() + line.len() >= window.bytes {
            break;
        }
        excerpt.text.extend([&*line, if text.is_some() || is_clipped { "\n" } else { "" }]);
        excerpt.lines.end += 1;
        excerpt.clipped |= is_clipped;
        excerpt.more = false;
    }
    Ok(excerpt)
}

/// Passes over `count` lines, or all that there are, and gives the lines and the bytes passed.
fn skip_lines(
    input: &mut impl BufRead,
    ending: u8,
    count: usize,
    stop: Stop,
) -> io::Result<(usize, u64)> {
    let (mut lines, mut bytes, mut in_line) = (0, 0, false);
    while lines < count {
        let block = input.fill_buf()?;
        let Some(&last) = block.last() else { return Ok((lines + usize::from(in_line), bytes)) };
        if stop() {
            return Err(io::ErrorKind::Interrupted.into());
        }
        let endings = || memchr::memchr_iter(ending, block);
        let here = endings().count().min(count - lines);
        let end = if lines + here == count { endings().nth(here - 1) } else { None };
        let used = end.map_or(block.len(), |at| at + 1);
        input.consume(used);
        (lines, bytes, in_line) = (lines + here, bytes + used as u64, last != ending);
    }
    Ok((lines, bytes))
}
