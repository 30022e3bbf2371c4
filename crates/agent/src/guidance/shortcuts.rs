//! Skills and Markdown commands: prompts that are kept in files and called by name.
//!
//! The person calls either as `/name`. The model is told only each skill's name, place and
//! description, and reads the file when a task calls for it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::arguments::fill;
use super::{Owner, Shelf, entries, front_matter, markdown_in};
use crate::{Extension, Fact};

/// The limit of the Agent Skills format.
const MAX_DESCRIPTION: usize = 1024;
/// Past this, skills share the room for their descriptions.
const ALL_DESCRIPTIONS: usize = 32_000;
/// Other agents run these commands unasked. Here they take the route of any other.
const RUN_FIRST: &str = "\n\nEach !`command` above stands for its output. Run those first.";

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
                for (name, path) in markdown_in(&folder.join("commands"), "", owner) {
                    all.add(name, &path, owner, false);
                }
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
        let folder = shortcut.path.parent().unwrap_or(&shortcut.path).to_string_lossy();
        let template = front_matter::split(&text).1.replace("${CLAUDE_SKILL_DIR}", &folder);
        // Skills often hold scripts, so only one that says that it takes arguments has a `$1`.
        let numbered = !shortcut.is_skill || !shortcut.hint.is_empty();
        let mut prompt = fill(&template, arguments.trim(), numbered);
        if template.split_whitespace().any(|word| word.starts_with("!`")) {
            prompt += RUN_FIRST;
        }
        if shortcut.is_skill {
            prompt.insert_str(0, &format!("Follow this skill, from {place}:\n\n"));
        }
        Some(Ok(self.shelf.secrets.mask(&prompt, trench_workspace::secrets::Origin::Other).into()))
    }

    /// Refuses a lone `/word` that calls nothing, which is a slip and not worth a request.
    pub(crate) fn check_spelling(&self, prompt: &str) -> Result<(), String> {
        let is_name = |name: &&str| name.chars().all(|c| c.is_alphanumeric() || "-_:".contains(c));
        let Some(name) = prompt.strip_prefix('/').filter(is_name) else { return Ok(()) };
        let names: Vec<_> = self.list().map(|it| format!("/{}", it.name)).collect();
        if names.iter().any(|known| known == prompt) {
            return Ok(());
        }
        let known = if names.is_empty() { "none".into() } else { shorten(&names.join(" "), 500) };
        Err(format!("There is no command /{name} here. Your skills and commands: {known}"))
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

fn shorten(text: &str, max_chars: usize) -> String {
    match text.char_indices().nth(max_chars) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}
