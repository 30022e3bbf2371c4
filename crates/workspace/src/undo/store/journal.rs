//! Files of records that survive a kill at any moment.
//!
//! A record is its length and its CRC-32, four little-endian bytes each, then its postcard form.
//! Reading stops at the first one that is torn.

use std::fs::File;
use std::io::{self, BufReader, Read, Write};

use serde::Serialize;
use serde::de::DeserializeOwned;

const HEAD: usize = 8;

/// The bytes that stand for `record` in a file.
pub fn frame(record: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut bytes = postcard::to_io(record, vec![0; HEAD]).map_err(io::Error::other)?;
    let (head, body) = bytes.split_at_mut(HEAD);
    let length = u32::try_from(body.len()).map_err(io::Error::other)?;
    head[..4].copy_from_slice(&length.to_le_bytes());
    head[4..].copy_from_slice(&checksum(body).to_le_bytes());
    Ok(bytes)
}

/// The record that [`frame`] made `bytes` of.
pub fn unframe<T: DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    postcard::from_bytes(bytes.get(HEAD..)?).ok()
}

/// Adds `bytes` to the end of `file`, wholly or not at all.
pub fn append(mut file: &File, bytes: &[u8]) -> io::Result<()> {
    let length = file.metadata()?.len();
    file.write_all(bytes).inspect_err(|_| drop(file.set_len(length)))
}

/// Passes each whole record to `each`, and returns how many bytes they take.
pub fn read<T: DeserializeOwned>(file: &File, mut each: impl FnMut(T)) -> io::Result<u64> {
    let (mut input, mut whole, mut body) = (BufReader::new(file), 0, Vec::new());
    loop {
        let mut head = [[0; 4]; 2];
        match input.read_exact(head.as_flattened_mut()) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => return Ok(whole),
            read => read?,
        }
        let [length, sum] = head.map(u32::from_le_bytes);
        body.clear();
        input.by_ref().take(length.into()).read_to_end(&mut body)?;
        if body.is_empty() || body.len() != length as usize || checksum(&body) != sum {
            return Ok(whole);
        }
        let unknown = |_| io::Error::other("the undo store was written by a newer Trench");
        each(postcard::from_bytes(&body).map_err(unknown)?);
        whole += (HEAD + body.len()) as u64;
    }
}

pub fn checksum(bytes: &[u8]) -> u32 {
    let mut crc = flate2::Crc::new();
    crc.update(bytes);
    crc.sum()
}

#[cfg(test)]
mod tests {
    use std::io::Seek;

    use super::*;

    #[test]
    fn a_file_cut_anywhere_gives_its_whole_records() {
        let (first, second) = (frame(&"first").unwrap(), frame(&"second").unwrap());
        let bytes = [&first[..], &second].concat();
        for cut in first.len()..bytes.len() {
            let mut file = tempfile::tempfile().unwrap();
            file.write_all(&bytes[..cut]).unwrap();
            file.write_all(&[0; 16]).unwrap();
            file.rewind().unwrap();
            let mut records = Vec::<String>::new();
            assert_eq!(read(&file, |record| records.push(record)).unwrap(), first.len() as u64);
            assert_eq!(records, ["first"]);
        }
    }
}
