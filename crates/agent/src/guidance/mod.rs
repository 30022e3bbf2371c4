//! What people write down for agents: instructions, skills and Markdown commands.
//!
//! These files reach the model unasked, and a project's may come from anyone. So all of them are
//! read through a [`Shelf`], which decides where a link may lead.

mod front_matter;
mod instructions;
mod shortcuts;

use std::collections::HashSet;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use trench_workspace::secrets::Secrets;
use trench_workspace::{Project, Text, open_file, size};

pub(crate) use instructions::Instructions;
pub use shortcuts::{Shortcut, Shortcuts};

use crate::control::lock;
use crate::{Control, Settings};

/// About 32,000 tokens, which every request would pay for.
const MAX_BYTES: u64 = 128 << 10;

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
        let text = self.check(path, &real, owner).and_then(|()| load(&real));
        let text = text.inspect_err(|why| self.leave_out(path, why)).ok()?;
        Some((real, text))
    }

    fn check(&self, path: &Path, real: &Path, owner: Owner) -> Result<(), String> {
        let is_markdown = real.extension().is_some_and(|it| it.eq_ignore_ascii_case("md"));
        let inside = real.strip_prefix(&self.project.root);
        let why = match (owner, inside) {
            _ if self.secrets.is_secret(real) || self.secrets.is_secret(path) => "a secret file",
            (Owner::Project, Err(_)) => "a place outside the project",
            _ if is_markdown => return Ok(()),
            // Hidden folders hold credentials: `.git/config`, and `.aws/` where the project is home.
            (Owner::Project, Ok(inside)) if !inside.parent().is_some_and(is_hidden) => {
                if !self.project.holds_home() {
                    return Ok(());
                }
                "a file that is not Markdown"
            }
            _ => "a file that is not Markdown",
        };
        Err(format!("it leads to {why}"))
    }

    fn leave_out(&self, path: &Path, why: &str) {
        let notice = format!("{} is not used: {why}.", self.name(path));
        if lock(&self.said).insert(notice.clone()) {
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

fn is_hidden(folder: &Path) -> bool {
    folder.iter().any(|step| step.as_encoded_bytes().starts_with(b"."))
}

/// A file that is too long is cut, and says so.
fn load(real: &Path) -> Result<String, String> {
    let (file, length) = open_file(real).map_err(|error| error.to_string())?;
    let mut bytes = Vec::new();
    file.take(MAX_BYTES).read_to_end(&mut bytes).map_err(|error| error.to_string())?;
    let text = Text::new(&bytes).map_err(|error| error.to_string())?;
    let text = text.view().trim();
    Ok(match length > MAX_BYTES {
        true => format!("{text}…\n[cut after {} of {}]", size(MAX_BYTES), size(length)),
        false => text.to_owned(),
    })
}
