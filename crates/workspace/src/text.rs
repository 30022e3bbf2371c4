//! A text file as the model sees it, and the way back to its bytes.
//!
//! The model gets a *view*: Unicode, no byte-order mark, `\n` after each line. A change to the
//! view is spliced into the original bytes, so nothing else is ever decoded and encoded again.

use std::borrow::Cow;
use std::ops::Range;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};
use similar::DiffTag;

use crate::FileError;
use crate::diff::{changed, changed_lines, operations};
use crate::lines::{line_of, lines};

/// How much of a file decides its encoding, and whether it is text at all.
pub(crate) const SAMPLE: usize = 8 << 10;
/// How much of its text beyond ASCII is looked at to guess a legacy encoding.
const TELLING: usize = 2 << 10;

/// The content of a text file.
#[derive(Debug)]
pub struct Text<'a> {
    bytes: &'a [u8],
    encoding: &'static Encoding,
    /// The length of the byte-order mark.
    mark: usize,
    /// What follows the mark, with its own line endings.
    decoded: Cow<'a, str>,
    view: Cow<'a, str>,
    /// Whether some bytes are not valid in the encoding.
    has_strays: bool,
}

/// The encoding of a file that starts with `bytes`, and the length of its byte-order mark.
/// A binary file has none.
pub(crate) fn encoding_of(bytes: &[u8]) -> Option<(&'static Encoding, usize)> {
    let head = &bytes[..bytes.len().min(SAMPLE)];
    match Encoding::for_bom(bytes) {
        // The mark of UTF-32 starts with that of UTF-16.
        Some(_) if head.starts_with(b"\xFF\xFE\0\0") => None,
        Some(marked) => Some(marked),
        None if is_binary(head) => None,
        None if is_mostly_utf8(bytes) => Some((UTF_8, 0)),
        // A lone `£` tells a detector nothing, and this encoding is by far the most common.
        None if bytes.iter().filter(|byte| !byte.is_ascii()).nth(1).is_none() => {
            Some((WINDOWS_1252, 0))
        }
        None => {
            // The detector is slow, and only what is not ASCII tells it anything.
            let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
            let (mut rest, mut room) = (bytes, TELLING);
            while room > 0 && !rest.is_ascii() {
                let first = Encoding::ascii_valid_up_to(rest);
                // It starts and ends between characters, unless it is the last.
                let start = first.saturating_sub(16);
                let end =
                    memchr::memchr(b'\n', &rest[first..]).map_or(rest.len(), |at| first + at + 1);
                let line = &rest[start..end.min(start + room)];
                detector.feed(line, false);
                (rest, room) = (&rest[end..], room - line.len());
            }
            Some((detector.guess(None, Utf8Detection::Deny), 0))
        }
    }
}

/// One stray NUL among lines of text does not make a file binary.
pub(crate) fn is_binary(head: &[u8]) -> bool {
    let mut controls = head.iter().filter(|byte| matches!(byte, 0..=8));
    let mut is_stray = || {
        controls.nth(1.max(head.len() / 48)).is_none()
            && head.contains(&b'\n')
            && is_mostly_utf8(head)
    };
    head.starts_with(b"%PDF-") || (memchr::memchr(0, head).is_some() && !is_stray())
}

/// One pasted Latin-1 byte does not make a UTF-8 file something else.
fn is_mostly_utf8(bytes: &[u8]) -> bool {
    let vote = |chunk: std::str::Utf8Chunk| {
        let valid = chunk.valid().bytes().filter(|&byte| byte >= 0xC0).count() as isize;
        valid - isize::from(!chunk.invalid().is_empty())
    };
    Encoding::utf8_valid_up_to(bytes) == bytes.len()
        || bytes.utf8_chunks().map(vote).sum::<isize>() >= 0
}

/// `text` with `\n` for each line ending. A lone `\r` ends lines only where no `\n` does.
fn with_newlines(text: &str) -> Cow<'_, str> {
    match memchr::memchr(b'\r', text.as_bytes()).is_some() {
        false => text.into(),
        true if text.contains('\n') => text.replace("\r\n", "\n").into(),
        true => text.replace('\r', "\n").into(),
    }
}

impl<'a> Text<'a> {
    /// Decodes a file's bytes, unless they are binary.
    pub fn new(bytes: &'a [u8]) -> Result<Self, FileError> {
        let (encoding, mark) = encoding_of(bytes).ok_or(FileError::Binary(bytes.len() as u64))?;
        let (decoded, has_strays) = encoding.decode_without_bom_handling(&bytes[mark..]);
        let view = match &decoded {
            Cow::Borrowed(decoded) => with_newlines(decoded),
            Cow::Owned(decoded) => with_newlines(decoded).into_owned().into(),
        };
        Ok(Text { bytes, encoding, mark, decoded, view, has_strays })
    }

    /// The text as the model sees it.
    pub fn view(&self) -> &str {
        &self.view
    }

    /// How many lines it has.
    pub fn line_count(&self) -> usize {
        let ends_inside_one = !self.view.is_empty() && !self.view.ends_with('\n');
        line_of(&self.view, self.view.len()) - usize::from(!ends_inside_one)
    }

    /// The name of the encoding, if it had to be guessed. A short file can fool the guess.
    pub fn guessed_encoding(&self) -> Option<&'static str> {
        (self.mark == 0 && self.encoding != UTF_8).then(|| self.encoding.name())
    }

    /// The text with its own line endings.
    pub fn decoded(&self) -> &str {
        &self.decoded
    }

    /// The bytes of this file once it says `content`. It keeps its encoding, its byte-order mark
    /// and its line endings, and each unchanged line keeps its bytes.
    pub fn overwritten(&self, content: &str) -> Result<Vec<u8>, FileError> {
        let content = content.strip_prefix('\u{FEFF}').filter(|_| self.mark > 0).unwrap_or(content);
        match self.view.contains('\n') {
            true => self.changed(&[(0..self.view.len(), self.as_view(content))]),
            // With no line ending of its own, the file takes those of the content.
            false => {
                let (in_old, in_new) = changed(&self.decoded, content);
                let is_change = self.decoded != content;
                self.spliced(
                    is_change.then(|| (in_old, content[in_new].into())).into_iter().collect(),
                )
            }
        }
    }

    /// Text from the model, in the form of this file's view.
    pub(crate) fn as_view<'t>(&self, text: &'t str) -> Cow<'t, str> {
        match text.contains('\r') && !self.view.contains(text) {
            true if self.ends_lines_with_return() => {
                text.replace("\r\n", "\n").replace('\r', "\n").into()
            }
            true => text.replace("\r\n", "\n").into(),
            false => text.into(),
        }
    }

    fn ends_lines_with_return(&self) -> bool {
        !self.decoded.contains('\n') && self.view.contains('\n')
    }

    /// The bytes after each of these ranges of the view, which are in order, gets its new text.
    pub(crate) fn changed(
        &self,
        changes: &[(Range<usize>, Cow<str>)],
    ) -> Result<Vec<u8>, FileError> {
        let mut narrow = Vec::new();
        for (range, new) in changes {
            narrow_change(&self.view, range.clone(), new, &mut narrow);
        }
        let (mut to_decoded, mut ending_at) = (self.decoded_offsets(), self.endings());
        let splice = |(range, new): (Range<usize>, &str)| {
            let range = to_decoded(range.start)..to_decoded(range.end);
            let new = new.replace('\n', ending_at(range.start));
            (range, new)
        };
        self.spliced(narrow.into_iter().map(splice).collect())
    }

    /// Turns rising offsets in the view into offsets in the decoded text.
    pub(crate) fn decoded_offsets(&self) -> impl FnMut(usize) -> usize {
        let mut pairs = memchr::memmem::find_iter(self.decoded.as_bytes(), b"\r\n").peekable();
        let mut dropped = 0;
        move |offset| {
            while pairs.next_if(|&at| at < offset + dropped).is_some() {
                dropped += 1;
            }
            offset + dropped
        }
    }

    /// Gives the ending of the line at each rising offset in the decoded text, or for a last line
    /// without one, of the line before.
    fn endings(&self) -> impl FnMut(usize) -> &'static str {
        let mut newlines = memchr::memchr_iter(b'\n', self.decoded.as_bytes());
        let mut nearest = newlines.next();
        let without_newlines = if self.ends_lines_with_return() { "\r" } else { "\n" };
        move |offset| {
            if nearest.is_some_and(|at| at < offset) {
                nearest = newlines
                    .by_ref()
                    .inspect(|&at| nearest = Some(at))
                    .find(|&at| at >= offset)
                    .or(nearest);
            }
            match nearest {
                Some(at) if self.decoded[..at].ends_with('\r') => "\r\n",
                Some(_) => "\n",
                None => without_newlines,
            }
        }
    }

    /// The bytes after each of these ranges of the decoded text gets its new text.
    pub(crate) fn spliced(
        &self,
        splices: Vec<(Range<usize>, String)>,
    ) -> Result<Vec<u8>, FileError> {
        let mut bytes = Vec::with_capacity(self.bytes.len() + 256);
        let (mut to_bytes, mut copied) = (self.byte_offsets(), 0);
        for (range, new) in &splices {
            bytes.extend(&self.bytes[copied..to_bytes(range.start).max(copied)]);
            bytes.extend(&*self.encode(new)?);
            copied = to_bytes(range.end);
        }
        bytes.extend(&self.bytes[copied..]);
        if self.has_strays && !self.reads_as_intended(&bytes, &splices) {
            return Err(FileError::StrayBytes(self.encoding.name()));
        }
        Ok(bytes)
    }

    /// A stray byte can join with new neighbours into some other character.
    fn reads_as_intended(&self, bytes: &[u8], splices: &[(Range<usize>, String)]) -> bool {
        let (mut intended, mut copied) = (String::new(), 0);
        for (range, new) in splices {
            intended.extend([&self.decoded[copied..range.start], new]);
            copied = range.end;
        }
        intended += &self.decoded[copied..];
        self.encoding.decode_without_bom_handling(&bytes[self.mark..]).0 == intended
    }

    /// Turns rising offsets in the decoded text into offsets in the bytes.
    fn byte_offsets(&self) -> impl FnMut(usize) -> usize {
        let mut decoder = self.encoding.new_decoder_without_bom_handling();
        let (mut read, mut written) = (self.mark, 0);
        move |offset| {
            if matches!(self.decoded, Cow::Borrowed(_)) {
                return self.mark + offset;
            }
            let mut scratch = [0; 4096];
            while written < offset && read < self.bytes.len() {
                // A byte yields three at most. Near the offset, go one byte at a time.
                let stride = ((offset - written) / 4).saturating_sub(4).clamp(1, 1024);
                let next = &self.bytes[read..self.bytes.len().min(read + stride)];
                let (_, more_read, more_written, _) =
                    decoder.decode_to_utf8(next, &mut scratch, false);
                (read, written) = (read + more_read, written + more_written);
            }
            // A stray byte comes out only together with the character that shows it to be one.
            let overshoot = self.decoded.get(offset..written).unwrap_or_default();
            read - self.encode(overshoot).map_or(overshoot.len() / 3, |bytes| bytes.len()).min(read)
        }
    }

    fn encode<'t>(&self, text: &'t str) -> Result<Cow<'t, [u8]>, FileError> {
        let encoding = self.encoding.name();
        if self.has_strays && text.contains('\u{FFFD}') {
            return Err(FileError::StrayBytes(encoding));
        } else if self.encoding == UTF_16LE {
            return Ok(text.encode_utf16().flat_map(u16::to_le_bytes).collect());
        } else if self.encoding == UTF_16BE {
            return Ok(text.encode_utf16().flat_map(u16::to_be_bytes).collect());
        }
        // An encoder writes a stand-in for what it lacks, so see whether the text comes back.
        let bytes = self.encoding.encode(text).0;
        let back = self.encoding.decode_without_bom_handling(&bytes).0;
        match text[changed(text, &back).0.start..].chars().next() {
            Some(character) => Err(FileError::Unencodable { encoding, character }),
            None => Ok(bytes),
        }
    }
}

/// Adds to `narrow` the smallest changes that turn `range` of `view` into `new`.
fn narrow_change<'t>(
    view: &str,
    range: Range<usize>,
    new: &'t str,
    narrow: &mut Vec<(Range<usize>, &'t str)>,
) {
    let (in_old, in_new) = changed_lines(&view[range.clone()], new);
    let (mut old_at, mut new_at) = (range.start + in_old.start, in_new.start);
    let (old_lines, new_lines) = (lines(&view[range][in_old]), lines(&new[in_new]));
    let mut step = |old: &[&str], new_lines: &[&str]| {
        let length = |lines: &[&str]| lines.iter().map(|line| line.len()).sum::<usize>();
        let (old_end, new_end) = (old_at + length(old), new_at + length(new_lines));
        let (in_old, in_new) = changed(&view[old_at..old_end], &new[new_at..new_end]);
        if !in_old.is_empty() || !in_new.is_empty() {
            narrow.push((old_at + in_old.start..old_at + in_old.end, &new[new_at..][in_new]));
        }
        (old_at, new_at) = (old_end, new_end);
    };
    for op in operations(&old_lines, &new_lines) {
        let (old, new) = (&old_lines[op.old_range()], &new_lines[op.new_range()]);
        // Line for line, so that each changed line keeps its own ending.
        if op.tag() == DiffTag::Replace && old.len() == new.len() {
            old.chunks(1).zip(new.chunks(1)).for_each(|(old, new)| step(old, new));
        } else {
            step(old, new);
        }
    }
}
