//! Contents, each once, end to end in one file.
//!
//! A file for each content would cost a step more than the rest of it together, and could not be
//! flushed in one call. `index` names the data file's generation, then gives the id, offset and
//! length of each content. Data is written before its entry, so a kill leaves only unused bytes.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use super::{Lock, journal, private_file};
use crate::undo::state::Id;

const HEAD: u64 = 8;
const ENTRY: usize = 32;

#[derive(Clone, Copy)]
struct Place {
    offset: u64,
    length: u32,
}

pub struct Blobs {
    folder: PathBuf,
    index: File,
    data: File,
    generation: u64,
    places: HashMap<Id, Place>,
    /// How much of the index is in `places`.
    read: u64,
    unflushed: bool,
}

impl Blobs {
    pub fn open(folder: &Path) -> io::Result<Blobs> {
        let index = private_file().append(true).open(folder.join("index"))?;
        let mut head = [0; HEAD as usize];
        {
            let _alone = Lock::exclusive(index.try_clone()?)?;
            if index.read_exact_at(&mut head, 0).is_err() {
                index.set_len(0)?;
                journal::append(&index, &head)?;
            }
        }
        let generation = u64::from_le_bytes(head);
        let data = private_file().open(data_path(folder, generation))?;
        let (folder, places) = (folder.to_owned(), HashMap::new());
        Ok(Blobs { folder, index, data, generation, places, read: HEAD, unflushed: false })
    }

    /// Learns what other processes have added or pruned. Returns the length of the index.
    pub fn catch_up(&mut self) -> io::Result<u64> {
        let index = self.index.metadata()?;
        if index.nlink() == 0 {
            *self = Blobs::open(&self.folder)?;
            return self.catch_up();
        }
        let unread = index.len().saturating_sub(self.read) as usize;
        let mut entries = vec![0; unread - unread % ENTRY];
        if !entries.is_empty() {
            self.index.read_exact_at(&mut entries, self.read)?;
            // After a power cut an entry can be on the disk without its data.
            let size = self.size()?;
            let entries = entries.as_chunks().0.iter().map(decode);
            let whole = |(_, at): &(Id, Place)| at.offset.saturating_add(at.length.into()) <= size;
            match entries.clone().position(|entry| !whole(&entry)) {
                Some(good) => self.learn(entries.take(good)),
                None => self.learn(entries),
            }
        }
        Ok(index.len())
    }

    fn learn(&mut self, entries: impl ExactSizeIterator<Item = (Id, Place)>) {
        self.read += (entries.len() * ENTRY) as u64;
        self.places.extend(entries);
    }

    pub fn length_of(&self, id: Id) -> Option<u64> {
        self.places.get(&id).map(|place| place.length.into())
    }

    pub fn size(&self) -> io::Result<u64> {
        Ok(self.data.metadata()?.len())
    }

    /// Adds what `write` writes, under the id that it returns. Without an id nothing is added.
    pub fn add(
        &mut self,
        write: impl FnOnce(&mut File) -> io::Result<Option<Id>>,
    ) -> io::Result<Option<Id>> {
        let _alone = Lock::exclusive(self.index.try_clone()?)?;
        if self.catch_up()? != self.read {
            self.index.set_len(self.read)?;
        }
        let offset = self.data.seek(SeekFrom::End(0))?;
        let written = write(&mut self.data);
        let Ok(Some(id)) = written else {
            self.data.set_len(offset)?;
            return written;
        };
        let length = u32::try_from(self.data.stream_position()? - offset);
        let place = Place { offset, length: length.map_err(io::Error::other)? };
        self.index.write_all(&encode(id, place))?;
        self.learn(std::iter::once((id, place)));
        self.unflushed = true;
        Ok(Some(id))
    }

    /// A reader of the content `id`, and its length.
    pub fn get(&self, id: Id) -> io::Result<Option<(impl Read + use<>, u64)>> {
        let Some(place) = self.places.get(&id) else { return Ok(None) };
        let mut data = File::open(data_path(&self.folder, self.generation))?;
        data.seek(SeekFrom::Start(place.offset))?;
        Ok(Some((data.take(place.length.into()), place.length.into())))
    }

    pub fn flush(&mut self) -> io::Result<()> {
        if std::mem::take(&mut self.unflushed) {
            self.data.sync_data()?;
            self.index.sync_data()?;
        }
        Ok(())
    }

    /// Drops all but `wanted`. The caller has the store to itself. The one rename of the index
    /// switches from the old generation to the new.
    pub fn compact(&mut self, wanted: &HashSet<Id>) -> io::Result<()> {
        let generation = self.generation + 1;
        let create = |path| private_file().truncate(true).open(path).map(BufWriter::new);
        let mut data = create(data_path(&self.folder, generation))?;
        let mut index = create(self.folder.join("index.new"))?;
        index.write_all(&generation.to_le_bytes())?;
        let mut offset = 0;
        for (&id, place) in self.places.iter().filter(|(id, _)| wanted.contains(id)) {
            self.data.seek(SeekFrom::Start(place.offset))?;
            let length = io::copy(&mut (&self.data).take(place.length.into()), &mut data)?;
            index.write_all(&encode(id, Place { offset, ..*place }))?;
            offset += length;
        }
        for file in [data, index] {
            file.into_inner()?.sync_data()?;
        }
        fs::rename(self.folder.join("index.new"), self.folder.join("index"))?;
        fs::remove_file(data_path(&self.folder, self.generation))?;
        self.catch_up().map(drop)
    }
}

/// Two names in turn are enough, and what a killed compaction leaves is overwritten by the next.
fn data_path(folder: &Path, generation: u64) -> PathBuf {
    folder.join(format!("data.{}", generation % 2))
}

fn encode(id: Id, place: Place) -> Vec<u8> {
    [&id.0[..], &place.offset.to_le_bytes(), &place.length.to_le_bytes()].concat()
}

fn decode(entry: &[u8; ENTRY]) -> (Id, Place) {
    fn field<const N: usize>(entry: &[u8; ENTRY], start: usize) -> [u8; N] {
        std::array::from_fn(|at| entry[start + at])
    }
    let (offset, length) = (field(entry, 20), field(entry, 28));
    let place = Place { offset: u64::from_le_bytes(offset), length: u32::from_le_bytes(length) };
    (Id(field(entry, 0)), place)
}
