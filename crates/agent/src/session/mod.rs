//! The session log: an append-only tree of everything that was said.
//!
//! The last record is the head, and the path from it to the root is the conversation. Resume,
//! fork, rewind, compaction and replay are all ways of reading or extending that path.

mod history;
mod reader;
mod record;
mod store;
mod writer;

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

pub use history::{History, RewindPoint};
use reader::{Ancestors, folder_of};
pub use record::ModelChoice;
pub(crate) use record::{Entry, Repair, now};
use record::{Header, Record, VERSION};
pub use store::{SessionError, SessionSummary, Sessions};
use writer::Writer;
pub(crate) use writer::create_private;

use crate::Bill;
use crate::context::{Context, transcribe};

const TITLE_CHARS: usize = 100;

/// One conversation, open for writing.
#[derive(Default)]
pub struct Session {
    id: String,
    project: String,
    /// `None` for a session that is not saved.
    writer: Option<Writer>,
    context: Context,
    bill: Bill,
    head: u64,
    last_id: u64,
    damage: Option<String>,
    needs_repair: bool,
}

impl Session {
    /// A session that is gone when it is dropped.
    pub fn in_memory() -> Self {
        Session { id: format!("{:012x}", fastrand::u64(..1 << 48)), ..Session::default() }
    }

    /// What `--resume` takes.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// How it last reached its model, if that was [noted](crate::Agent::remember_choice).
    pub fn choice(&self) -> Option<&ModelChoice> {
        self.context.kept.choice.as_ref()
    }

    /// Where large entries, saved output and compacted history go. It may not exist yet.
    pub fn folder(&self) -> Option<PathBuf> {
        self.writer.as_ref().map(|writer| folder_of(&writer.path))
    }

    /// The whole conversation, beyond compactions. `None` if none of it has been saved.
    pub fn history(&self) -> Option<History> {
        History::open(&self.writer.as_ref()?.path).ok()
    }

    pub(crate) fn context(&self) -> &Context {
        &self.context
    }

    pub(crate) fn bill(&self) -> Bill {
        self.bill
    }

    /// What was wrong with the log when it was opened.
    pub(crate) fn take_damage(&mut self) -> Option<String> {
        self.damage.take()
    }

    /// Whether a lost record has voided the reasoning after it. True once.
    pub(crate) fn take_need_for_repair(&mut self) -> bool {
        std::mem::take(&mut self.needs_repair)
    }

    /// Names a session that has no records yet after its first prompt.
    pub(crate) fn entitle(&mut self, prompt: &str) {
        if let Some(writer) = self.writer.as_mut().filter(|writer| writer.is_blank()) {
            let words = prompt.split_whitespace().flat_map(|word| word.chars().chain([' ']));
            let title = words.take(TITLE_CHARS).collect::<String>().trim_end().to_owned();
            let project = self.project.clone();
            writer.queue_header(&Header { trench_session: VERSION, project, title });
        }
    }

    /// Adds an entry below the head, and returns its id. A failure to write it shows in `save`.
    pub(crate) fn append(&mut self, entry: Entry, total: Bill) -> u64 {
        let (id, at) = (self.last_id + 1, now());
        if let Some(writer) = &mut self.writer {
            // Reading stops at a compaction and skips what was rewound, so both restate the bill.
            let restates = matches!(entry, Entry::Compaction { .. } | Entry::Rewind);
            let bill = (restates || total != self.bill).then_some(total);
            writer.queue(Record { id, parent: self.head, at, bill, entry: Some(&entry) });
            let _ = writer.write();
        }
        self.context.apply(entry, at);
        (self.head, self.last_id, self.bill) = (id, id, total);
        id
    }

    /// Makes sure that everything so far would outlive this process.
    pub(crate) fn save(&mut self) -> Result<(), SessionError> {
        let Some(writer) = &mut self.writer else { return Ok(()) };
        writer.write().map_err(|error| SessionError::Write(writer.path.clone(), error))
    }

    /// Makes sure that everything so far would outlive a power cut.
    pub(crate) fn flush(&mut self) -> Result<(), SessionError> {
        self.save()?;
        let Some(writer) = &mut self.writer else { return Ok(()) };
        writer.sync().map_err(|error| SessionError::Write(writer.path.clone(), error))
    }

    /// Moves the head back to the record `to`. What came after stays in the log, as a branch.
    pub(crate) fn rewind(&mut self, to: u64, total: Bill) -> Result<(), SessionError> {
        self.save()?;
        let path = self.writer.as_ref().ok_or(SessionError::Unsaved)?.path.clone();
        self.load(&path, to).map_err(|error| SessionError::Read(path, error))?;
        self.append(Entry::Rewind, total);
        self.flush()
    }

    /// Adds the context to the text file in which the model can search what it has forgotten.
    pub(crate) fn archive(&self) -> io::Result<Option<PathBuf>> {
        let Some(folder) = self.folder() else { return Ok(None) };
        let path = folder.join("history.txt");
        let mut file = io::BufWriter::new(create_private(&path)?);
        for message in &self.context.messages {
            writeln!(file, "{}\n", transcribe(message))?;
        }
        file.flush()?;
        Ok(Some(path))
    }

    /// Computes the context at the record `head`, reading back to the nearest compaction.
    fn load(&mut self, path: &Path, head: u64) -> io::Result<()> {
        let file = File::open(path)?;
        let mut ancestors = Ancestors::new(path, &file, head)?;
        let (mut records, mut repaired) = (Vec::new(), false);
        while let Some((record, _)) = ancestors.next()? {
            repaired |= !ancestors.broken && matches!(record.entry, Some(Entry::Repair(_)));
            let complete = matches!(record.entry, Some(Entry::Compaction { .. }));
            records.push(record);
            if complete {
                break;
            }
        }
        self.head = records.first().map_or(0, |record| record.id);
        self.last_id = self.last_id.max(ancestors.last_id);
        self.bill = records.iter().find_map(|record| record.bill).unwrap_or_default();
        self.context = Context::default();
        for record in records.into_iter().rev() {
            record.entry.into_iter().for_each(|entry| self.context.apply(entry, record.at));
        }
        // Signatures cover all that came before them, the lost record too.
        self.needs_repair = ancestors.broken && !repaired;
        if ancestors.damaged > 0 || ancestors.broken {
            self.damage = Some(format!(
                "The session log is damaged in {} place(s). Every good record was loaded.",
                ancestors.damaged.max(1)
            ));
        }
        Ok(())
    }
}
