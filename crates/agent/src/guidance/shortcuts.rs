//! Skills and Markdown commands: prompts that are kept in files and called by name.
//!
//! The person calls either as `/name`. The model is told only each skill's name, place and
//! description, and reads the file when a task calls for it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Owner, Shelf, front_matter};
use crate::{Extension, Fact};

/// The most entries that are taken from one folder.
const MAX_ENTRIES: usize = 1000;
/// How deep commands may lie in folders of their own.
const MAX_DEPTH: usize = 3;
/// The limit of the Agent Skills format.
const MAX_DESCRIPTION: usize = 1024;
/// Past this, skills share the room for their descriptions.
const ALL_DESCRIPTIONS: usize = 32_000;

/// Something that the person can call as `/name`.
#[derive(Clone, Debug)]
pub struct Shortcut {
    /// Without the slash.
    pub name: String,
    /// One line on what it does.
    pub description: String,
    /// What its arguments are. It may be empty.
    pub hint: String,
    path: PathBuf,
    owner: Owner,
    is_skill: bool,
    for_model: bool,
    for_person: bool,
}

/// The skills and commands of the person and the project.
pub struct Shortcuts {
    shelf: Arc<Shelf>,
    by_name: BTreeMap<String, Shortcut>,
    told: Option<Fact>,
}

impl Shortcuts {
    /// Of two with one name, the project's wins over the person's, and a skill over a command.
    pub(crate) fn find(shelf: Arc<Shelf>) -> Self {
        let mut all = Shortcuts { shelf: Arc::clone(&shelf), by_name: BTreeMap::new(), told: None };
        let home = shelf.project.home.as_deref();
        let in_project =
            shelf.down_to(&shelf.project.cwd).into_iter().filter(|it| Some(*it) != home);
        let bases = home.map(|home| (home, Owner::Person)).into_iter();
        for (base, owner) in bases.chain(in_project.map(|base| (base, Owner::Project))) {
            let ours = match owner {
                Owner::Person => shelf.config_dir.clone(),
                Owner::Project => base.join(".trench"),
            };
            for folder in [base.join(".claude"), ours] {
                all.add_commands(&folder.join("commands"), "", owner);
            }
            for folder in [".claude/skills", ".agents/skills"] {
                for (name, path) in entries(&base.join(folder)) {
                    all.add(name, &path.join("SKILL.md"), owner, true);
                }
            }
        }
        all.told = all.describe_skills();
        all
    }

    /// What the person can call, by name.
    pub fn list(&self) -> impl Iterator<Item = &Shortcut> {
        self.by_name.values().filter(|shortcut| shortcut.for_person)
    }

    /// The prompt that `/name arguments` stands for, or why its file cannot be used.
    /// `None` if the line calls no shortcut.
    pub fn expand(&self, line: &str) -> Option<Result<String, String>> {
        let line = line.trim().strip_prefix('/')?;
        let (name, arguments) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        let shortcut = self.by_name.get(name).filter(|shortcut| shortcut.for_person)?;
        let place = self.shelf.name(&shortcut.path);
        let Some((_, text)) = self.shelf.read(&shortcut.path, shortcut.owner) else {
            return Some(Err(format!("/{name} cannot be read from {place}.")));
        };
        let mut prompt = fill(front_matter::split(&text).1, arguments.trim(), !shortcut.is_skill);
        if shortcut.is_skill {
            prompt.insert_str(0, &format!("Follow this skill, from {place}:\n\n"));
        }
        Some(Ok(self.shelf.secrets.mask(&prompt, trench_workspace::secrets::Origin::Other).into()))
    }

    /// The folders of the person's skills, which the model must be able to read.
    pub(crate) fn folders(&self) -> impl Iterator<Item = PathBuf> {
        let skills = self.by_name.values().filter(|it| it.is_skill && it.owner == Owner::Person);
        // A skill that is a link to a loose file does not open up what lies around that file.
        skills
            .map(|skill| match skill.path.parent() {
                Some(folder) if skill.path.ends_with("SKILL.md") && !self.holds_home(folder) => {
                    folder
                }
                _ => &skill.path,
            })
            .map(Path::to_owned)
    }

    fn holds_home(&self, folder: &Path) -> bool {
        self.shelf.project.home.as_ref().is_some_and(|home| home.starts_with(folder))
    }

    /// `git/push.md` is called as `/git:push`.
    fn add_commands(&mut self, folder: &Path, prefix: &str, owner: Owner) {
        for (name, path) in entries(folder) {
            if let Some(stem) = name.strip_suffix(".md") {
                self.add(format!("{prefix}{stem}"), &path, owner, false);
            } else if prefix.matches(':').count() < MAX_DEPTH
                && (owner == Owner::Person || !path.is_symlink())
            {
                self.add_commands(&path, &format!("{prefix}{name}:"), owner);
            }
        }
    }

    fn add(&mut self, name: String, path: &Path, owner: Owner, is_skill: bool) {
        let Some((path, text)) = self.shelf.read(path, owner) else { return };
        let (head, body) = front_matter::split(&text);
        let name = head.get("name").filter(|_| is_skill).unwrap_or(name);
        let name = name.replace(char::is_whitespace, "-");
        let first_line = || body.lines().next().unwrap_or_default().trim_matches(['#', ' ']).into();
        let description = head.get("description").unwrap_or_else(first_line);
        let shortcut = Shortcut {
            name: shorten(&name, 100),
            description: shorten(&description, MAX_DESCRIPTION),
            hint: shorten(&head.get("argument-hint").unwrap_or_default(), 100),
            path,
            owner,
            is_skill,
            for_model: is_skill && head.switch("disable-model-invocation") != Some(true),
            for_person: head.switch("user-invocable") != Some(false),
        };
        self.by_name.insert(shortcut.name.clone(), shortcut);
    }

    fn describe_skills(&self) -> Option<Fact> {
        let skills: Vec<_> = self.by_name.values().filter(|it| it.for_model).collect();
        let share = ALL_DESCRIPTIONS.checked_div(skills.len())?;
        let mut text = "\nSkills. When one fits the task, read its file first:".to_owned();
        for Shortcut { name, description, path, .. } in skills {
            let (place, description) = (self.shelf.name(path), shorten(description, share));
            text += &format!("\n- {name} ({place}): {description}");
        }
        Some(Fact::new("skills", text))
    }
}

impl Extension for Shortcuts {
    fn facts(&self) -> Vec<Fact> {
        self.told.iter().cloned().collect()
    }
}

/// A folder's visible entries, by name.
fn entries(folder: &Path) -> BTreeMap<String, PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().flatten().take(MAX_ENTRIES);
    let named = entries.filter_map(|it| Some((it.file_name().into_string().ok()?, it.path())));
    named.filter(|(name, _)| !name.starts_with('.')).collect()
}

fn shorten(text: &str, max_chars: usize) -> String {
    match text.char_indices().nth(max_chars) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// Puts the arguments where `$ARGUMENTS` stands, and the first nine where `$1` to `$9` stand if
/// `numbered`. A number with no argument stays, as it may belong to a price or an `awk` script.
/// Arguments that have no place go at the end.
fn fill(template: &str, arguments: &str, numbered: bool) -> String {
    let words: Vec<_> = words(arguments).collect();
    let mut pieces = template.split('$');
    let (mut prompt, mut placed) = (pieces.next().unwrap_or_default().to_owned(), false);
    for piece in pieces {
        let digits = piece.bytes().take_while(u8::is_ascii_digit).count();
        let word = || {
            let number: usize = piece[..digits].parse().ok().filter(|_| numbered && digits == 1)?;
            Some((words.get(number.checked_sub(1)?).copied()?, &piece[1..]))
        };
        let filled = piece.strip_prefix("ARGUMENTS").map(|rest| (arguments, rest)).or_else(word);
        placed |= filled.is_some();
        let (value, rest) = filled.unwrap_or(("$", piece));
        prompt.extend([value, rest]);
    }
    if placed || arguments.is_empty() { prompt } else { format!("{prompt}\n\n{arguments}") }
}

/// Splits at spaces outside quotes. This is prose, not shell: `#7`, `it's` and `a\b` are words.
fn words(mut rest: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let text = Some(rest.trim_start()).filter(|text| !text.is_empty())?;
        let quoted =
            ['"', '\''].into_iter().find_map(|mark| text.strip_prefix(mark)?.split_once(mark));
        let word;
        (word, rest) =
            quoted.or_else(|| text.split_once(char::is_whitespace)).unwrap_or((text, ""));
        Some(word)
    })
}

#[cfg(test)]
mod tests {
    use super::fill;

    #[test]
    fn arguments_go_in_once_and_as_they_are() {
        assert_eq!(fill("<$ARGUMENTS> $HOME", "$1 $ARGUMENTS", true), "<$1 $ARGUMENTS> $HOME");
        assert_eq!(fill("$2, $1, $3, $10", "#7 'a b'", true), "a b, #7, $3, $10");
        assert_eq!(fill("$1|$2", "'fix #7' it", true), "fix #7|it");
        assert_eq!(fill("$1!", "it's so", true), "it's!");
        assert_eq!(fill("awk '{print $1}'", "x", false), "awk '{print $1}'\n\nx");
        assert_eq!(fill("Go $ARGUMENTS", "", true), "Go ");
    }
}
