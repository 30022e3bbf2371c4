//! Reads blobs out of the object files that the vaults hold.
//!
//! These are hard links to files that a command can cut short at any time. Git libraries map such
//! files into memory, where that is a crash; here it is an error. The caller checks what comes out
//! against its id.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use flate2::bufread::ZlibDecoder;

use super::Vault;
use super::index::{bytes, check, offset_number};
use crate::undo::state::Id;
use crate::undo::store::{if_found, paths_in};

/// The largest blob that is left to git rather than copied, since it is rebuilt in memory.
pub const MAX_BLOB: u64 = 512 << 20;
/// Git itself stops at 4095.
const MAX_DELTAS: usize = 4096;

pub struct Objects {
    vaults: Vec<Vault>,
    /// The index of each pack.
    packs: Vec<PathBuf>,
}

impl Objects {
    pub fn in_store(store: &Path) -> io::Result<Objects> {
        let (vaults, mut packs) = (Vault::all(store)?, Vec::new());
        for folder in vaults.iter().flat_map(|vault| vault.folders(b'p')) {
            let indexes = paths_in(&folder)?.into_iter();
            packs.extend(indexes.filter(|path| path.extension().is_some_and(|it| it == "idx")));
        }
        Ok(Objects { vaults, packs })
    }

    pub fn read(&self, id: Id) -> io::Result<Vec<u8>> {
        let hex = id.to_string();
        let name = format!("{}-{}", &hex[..2], &hex[2..]);
        let folders = self.vaults.iter().flat_map(|vault| vault.folders(hex.as_bytes()[0]));
        let loose = folders.map(|folder| read_loose(&folder.join(&name)));
        let packed = self.packs.iter().map(|index| read_packed(index, id));
        // One damaged copy does not hide a good one.
        let found = loose.chain(packed).find_map(|blob| blob.ok().flatten());
        found.ok_or_else(|| io::Error::other("the undo store no longer holds its content"))
    }
}

fn read_loose(path: &Path) -> io::Result<Option<Vec<u8>>> {
    let Some(file) = if_found(File::open(path))? else { return Ok(None) };
    let mut object = inflate(BufReader::new(file))?;
    let header = memchr::memchr(0, &object).ok_or(io::ErrorKind::InvalidData)?;
    object.drain(..=header);
    Ok(Some(object))
}

fn read_packed(index_path: &Path, id: Id) -> io::Result<Option<Vec<u8>>> {
    let index = File::open(index_path)?;
    let Some(mut offset) = find(&index, id)? else { return Ok(None) };
    let mut pack = BufReader::new(File::open(index_path.with_extension("pack"))?);
    // An object is stored whole, or as a delta against another, which may be a delta too.
    let mut deltas = Vec::new();
    let mut blob = loop {
        check(deltas.len() < MAX_DELTAS)?;
        pack.seek(SeekFrom::Start(offset))?;
        let [first] = bytes(&mut pack)?;
        if first >= 0x80 {
            size_number(&mut pack)?;
        }
        let base = match first >> 4 & 7 {
            6 => offset.checked_sub(offset_number(&mut pack)?),
            7 => find(&index, Id(bytes(&mut pack)?))?,
            _ => break inflate(&mut pack)?,
        };
        deltas.push(pack.stream_position()?);
        offset = base.ok_or(io::ErrorKind::InvalidData)?;
    };
    for &delta in deltas.iter().rev() {
        pack.seek(SeekFrom::Start(delta))?;
        blob = patch(&blob, &inflate(&mut pack)?)?;
    }
    Ok(Some(blob))
}

/// Where `id` is in the pack, by its index: a count of the ids up to each first byte, the sorted
/// ids, their checksums, their offsets, and the offsets that need more than 31 bits.
fn find(index: &File, id: Id) -> io::Result<Option<u64>> {
    fn at<const N: usize>(file: &File, offset: u64) -> io::Result<[u8; N]> {
        let mut bytes = [0; N];
        file.read_exact_at(&mut bytes, offset).map(|()| bytes)
    }
    const IDS: u64 = 8 + 256 * 4;
    let number = |offset| at(index, offset).map(|bytes| u64::from(u32::from_be_bytes(bytes)));
    check(&at(index, 0)? == b"\xfftOc\0\0\0\x02")?;
    let (first, count) = (u64::from(id.0[0]), number(IDS - 4)?);
    let mut low = if first == 0 { 0 } else { number(4 + first * 4)? };
    let mut high = number(8 + first * 4)?;
    while low < high {
        let middle = low.midpoint(high);
        match at(index, IDS + middle * 20)?.cmp(&id.0) {
            std::cmp::Ordering::Less => low = middle + 1,
            std::cmp::Ordering::Greater => high = middle,
            std::cmp::Ordering::Equal => {
                let offset = number(IDS + count * 24 + middle * 4)?;
                let Some(large) = offset.checked_sub(1 << 31) else { return Ok(Some(offset)) };
                return Ok(Some(u64::from_be_bytes(at(index, IDS + count * 28 + large * 8)?)));
            }
        }
    }
    Ok(None)
}

/// Applies a delta: two sizes, then orders to copy from the base or to insert.
fn patch(base: &[u8], mut delta: &[u8]) -> io::Result<Vec<u8>> {
    let (_, size) = (size_number(&mut delta)?, size_number(&mut delta)?.min(MAX_BLOB));
    let mut out = Vec::new();
    while let Some(&order) = delta.split_off_first() {
        let piece = if order < 0x80 {
            delta.split_off(..usize::from(order))
        } else {
            // The order's low bits say which bytes of the start and the length are given.
            let mut fields = [0; 8];
            for place in (0..7).filter(|place| order >> place & 1 == 1) {
                [fields[place]] = bytes(&mut delta)?;
            }
            let fields = u64::from_le_bytes(fields);
            let (start, length) = (fields as u32 as usize, (fields >> 32) as usize);
            base.get(start..start + if length == 0 { 0x10000 } else { length })
        };
        out.extend(piece.ok_or(io::ErrorKind::InvalidData)?);
        check(out.len() as u64 <= size)?;
    }
    Ok(out)
}

/// Git's encoding of sizes: seven bits a byte, the low ones first.
fn size_number(input: &mut impl Read) -> io::Result<u64> {
    let mut number = 0;
    for shift in (0..63).step_by(7) {
        let [byte] = bytes(input)?;
        number |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Ok(number);
        }
    }
    Err(io::ErrorKind::InvalidData.into())
}

fn inflate(input: impl BufRead) -> io::Result<Vec<u8>> {
    let mut out = Vec::new();
    ZlibDecoder::new(input).take(2 * MAX_BLOB).read_to_end(&mut out)?;
    Ok(out)
}
