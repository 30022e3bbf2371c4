//! What people write down for agents: instructions, skills and Markdown commands.
//!
//! These files reach the model unasked, and a project's may come from anyone. So all of them are
//! read through a [`Shelf`], which decides where a link may lead.

mod arguments;
mod front_matter;
mod instructions;
mod shortcuts;

use std::collections::{BTreeMap, HashSet};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(crate) use instructions::Instructions;
use parking_lot::Mutex;
pub use shortcuts::{Shortcut, Shortcuts};
use trench_workspace::secrets::Secrets;
use trench_workspace::{Project, Text, open_file, size};

use crate::{Control, Settings};

/// About 32,000 tokens, which every request would pay for.
const MAX_BYTES: u64 = 128 << 10;
/// The most entries that are taken from one folder.
const MAX_ENTRIES: usize = 1000;
/// How deep commands and rules may lie in folders of their own.
const MAX_DEPTH: usize = 3;

/// Whose a file is.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Owner {
    /// The person's, in their config or home folder. It may link to Markdown anywhere.
    Person,
    /// The project's. It may link only within the project.
    Project,
}

/// Reads guidance, and tells the person of any that is left out.
pub(crate) struct Shelf {
    project: Project,
    config_dir: PathBuf,
    secrets: Arc<Secrets>,
    control: Control,
    said: Mutex<HashSet<String>>,
}

impl Shelf {
    pub fn new(settings: &Settings, secrets: Arc<Secrets>, control: Control) -> Arc<Self> {
        let (project, config_dir) = (settings.project.clone(), settings.config_dir.clone());
        Arc::new(Shelf { project, config_dir, secrets, control, said: Mutex::default() })
    }

    /// The folders from the project's root down to `folder`, which are none if it lies outside.
    fn down_to<'a>(&self, folder: &'a Path) -> Vec<&'a Path> {
        let inside = |folder: &&Path| folder.starts_with(&self.project.root);
        let mut folders: Vec<_> = folder.ancestors().take_while(inside).collect();
        folders.reverse();
        folders
    }

    /// The real place and the text of `path`, if there is such a file and it may be used.
    fn read(&self, path: &Path, owner: Owner) -> Option<(PathBuf, String)> {
        // Most of these files do not exist, and this finds out in one call.
        path.metadata().ok()?;
        let real = path.canonicalize().ok()?;
        let loaded = self.check(path, &real, owner).and_then(|()| load(&real));
        let (mut text, length) =
            loaded.inspect_err(|why| self.say(path, &format!("is not used: {why}"))).ok()?;
        if length > MAX_BYTES {
            let cut = format!("cut after {} of {}", size(MAX_BYTES), size(length));
            self.say(path, &format!("is {cut}"));
            text += &format!("…\n[{cut}]");
        }
        Some((real, text))
    }

    fn check(&self, path: &Path, real: &Path, owner: Owner) -> Result<(), String> {
        let inside = real.strip_prefix(&self.project.root).ok().filter(|_| owner == Owner::Project);
        let is_markdown = real.extension().is_some_and(|it| it.eq_ignore_ascii_case("md"));
        // Credentials lie in hidden folders, such as `.git`, and all over the home folder.
        let is_in_the_open = inside.is_some_and(|it| !it.parent().is_some_and(is_hidden))
            && !self.project.holds_home();
        let place = if self.secrets.is_secret(real) || self.secrets.is_secret(path) {
            "a secret file"
        } else if owner == Owner::Project && inside.is_none() {
            "a place outside the project"
        } else if !is_markdown && !is_in_the_open {
            "a file that is not Markdown"
        } else {
            return Ok(());
        };
        Err(format!("it leads to {place}"))
    }

    fn say(&self, path: &Path, trouble: &str) {
        let notice = format!("{} {trouble}.", self.name(path));
        if self.said.lock().insert(notice.clone()) {
            self.control.notice(notice);
        }
    }

    /// A short name that the file tools take.
    fn name(&self, path: &Path) -> String {
        let in_home = self.project.home.as_ref().and_then(|home| path.strip_prefix(home).ok());
        match in_home {
            Some(rest) if !path.starts_with(&self.project.root) => format!("~/{}", rest.display()),
            _ => self.project.name(path),
        }
    }
}

/// A folder's visible entries, by name.
fn entries(folder: &Path) -> BTreeMap<String, PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().flatten().take(MAX_ENTRIES);
    let named = entries.filter_map(|it| Some((it.file_name().into_string().ok()?, it.path())));
    named.filter(|(name, _)| !name.starts_with('.')).collect()
}

/// The Markdown files in and below `folder`, with their names: `git/push.md` is `git:push`.
fn markdown_in(folder: &Path, prefix: &str, owner: Owner) -> Vec<(String, PathBuf)> {
    let mut found = Vec::new();
    for (name, path) in entries(folder) {
        if let Some(stem) = name.strip_suffix(".md") {
            found.push((format!("{prefix}{stem}"), path));
        } else if prefix.matches(':').count() < MAX_DEPTH
            && (owner == Owner::Person || !path.is_symlink())
        {
            found.extend(markdown_in(&path, &format!("{prefix}{name}:"), owner));
        }
    }
    found
}

fn is_hidden(folder: &Path) -> bool {
    folder.iter().any(|step| step.as_encoded_bytes().starts_with(b"."))
}

/// The start of a file, and its whole length.
fn load(real: &Path) -> Result<(String, u64), String> {
    let (file, length) = open_file(real).map_err(|error| error.to_string())?;
    let mut bytes = Vec::new();
    file.take(MAX_BYTES).read_to_end(&mut bytes).map_err(|error| error.to_string())?;
    let text = Text::new(&bytes).map_err(|error| error.to_string())?;
    Ok((text.view().trim().to_owned(), length))
}
