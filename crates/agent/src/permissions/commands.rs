//! Which access a command runs with, and whether the person must be asked first.

use trench_shell::{Access, Backend, Part};

use super::rules::Rule;
use super::{Leave, Permissions, Question, is_asking};
use crate::{Call, Mode, Output, ToolError};

const PART_BYTES: usize = 80;
const END_BYTES: usize = 400;

impl Permissions {
    /// What `command` would run with: what the model `wanted`, less what it has anyway, plus what
    /// rules give unasked. It still needs [`Permissions::check`].
    pub fn access_for(
        &self,
        command: &str,
        mut wanted: Access,
        mode: Mode,
    ) -> Result<Access, ToolError> {
        if mode == Mode::Full {
            return Ok(Access::unconfined());
        }
        let (policy, read_only) = (self.sandbox.policy(), mode == Mode::Plan);
        wanted.paths.retain(|path| !policy.may_write(path));
        if read_only && (wanted.unconfined || !wanted.paths.is_empty()) {
            return Err("Refused: in plan mode a command can get only \"network\" access.".into());
        }
        let rules = self.rules_for(command);
        let parts = if rules.is_empty() { Vec::new() } else { Part::split(command) };
        let is_allowed = |access: &Access| {
            is_partly_allowed(&parts, &rules, access)
                && not_allowed(&parts, &rules, access).is_empty()
        };
        if wanted.unconfined
            || self.has_no_sandbox()
            || !read_only && is_allowed(&Access::unconfined())
        {
            return Ok(Access::unconfined());
        }
        let network = !policy.network && (wanted.network || is_allowed(&Access::network()));
        Ok(Access { read_only, network, ..wanted })
    }

    /// For the model, after `command` ran with `given`: what it was probably denied, and how to ask.
    pub fn advice(&self, command: &str, given: &Access, output: &Output) -> Option<String> {
        // A pipe or a last `echo` hides the exit code, and git succeeds without the setting that it
        // could not store. The complaint is then near the end.
        let text = &output.content.text;
        let complaint = match output.is_error {
            true => text,
            false if command.contains(['|', ';', '\n']) || text.contains("could not write") => {
                &text[text.floor_char_boundary(text.len().saturating_sub(END_BYTES))..]
            }
            false => return None,
        };
        let hint = self.sandbox.hint(complaint, given);
        let was_denied = output.is_error || hint.is_some();
        was_denied.then(|| self.near_miss(command, given)).flatten().or(hint)
    }

    /// Where a rule matched some of `command` and so did not give it its access.
    fn near_miss(&self, command: &str, given: &Access) -> Option<String> {
        let rules =
            Some(self.rules_for(command)).filter(|rules| !rules.is_empty() && !given.unconfined)?;
        let parts = Part::split(command);
        let has_network = given.network || self.sandbox.policy().network;
        let more =
            [(!given.read_only).then(Access::unconfined), (!has_network).then(Access::network)];
        let more =
            more.into_iter().flatten().find(|more| is_partly_allowed(&parts, &rules, more))?;
        let others = names(&not_allowed(&parts, &rules, &more));
        Some(format!(
            "No rule allows {others} to run{}, so no part ran that way. If the allowed part needs \
             it, run that alone.",
            describe(&more)
        ))
    }

    pub(super) fn about_command(
        &self,
        command: &str,
        access: &Access,
        call: &Call<'_>,
    ) -> Option<Question> {
        let in_ask_mode = is_asking(call);
        if !in_ask_mode && !access.network && !access.unconfined && access.paths.is_empty() {
            return None;
        }
        let mut rules = self.rules_for(command);
        rules.retain(|rule| rule.in_ask_mode || !in_ask_mode);
        // Without a sandbox nothing keeps the project read-only, so no rule stands in for the person.
        let is_bare_plan = access.unconfined && call.mode() == Mode::Plan;
        let parts = Part::split(command);
        let missing = not_allowed(&parts, &rules, access);
        let is_partly_allowed = is_partly_allowed(&parts, &rules, access);
        if missing.is_empty() && is_partly_allowed && !is_bare_plan {
            return None;
        }

        let mut text = format!("Run this command{}", describe(access));
        if access.unconfined && self.has_no_sandbox() {
            text += " (none works here; see `trench doctor`)";
        } else if is_partly_allowed {
            text += &format!(", though no rule allows {}", names(&missing));
        }
        let prefixes: Option<Vec<_>> = missing.iter().map(|part| part.prefix()).collect();
        let always = prefixes.filter(|prefixes| !prefixes.is_empty() && !is_bare_plan).map(
            |mut prefixes| {
                prefixes.dedup();
                let words =
                    format!("run `{}`{} in this project", prefixes.join("`, `"), describe(access));
                let Access { network, paths, unconfined, .. } = access.clone();
                let rule = |prefix| Rule {
                    prefix,
                    network,
                    paths: paths.clone(),
                    unconfined,
                    in_ask_mode,
                };
                (Leave::Commands(prefixes.into_iter().map(rule).collect()), words)
            },
        );
        let remedy = match access {
            Access { unconfined: true, .. } => "an [allow] rule in the config, or --mode full",
            Access { paths, .. } if !paths.is_empty() => "--add-dir",
            _ if in_ask_mode => "--mode auto",
            _ => "--network, or an [allow] rule in the config",
        };
        Some(Question { text, subject: command.to_owned(), always, remedy })
    }

    /// The rules that may bear on `command`. Most commands have none, and are never parsed.
    fn rules_for(&self, command: &str) -> Vec<Rule> {
        let mut rules = self.rules.all();
        rules.retain(|rule| rule.prefix.split_whitespace().all(|word| command.contains(word)));
        rules
    }

    fn has_no_sandbox(&self) -> bool {
        self.sandbox.enforcement().backend == Backend::None
    }
}

fn is_partly_allowed(parts: &[Part], rules: &[Rule], access: &Access) -> bool {
    parts.iter().any(|part| rules.iter().any(|rule| rule.covers(part, access)))
}

fn not_allowed<'a>(parts: &'a [Part], rules: &[Rule], access: &Access) -> Vec<&'a Part> {
    // Outside the sandbox `cd` could lead an allowed `git` into a repository made for the purpose.
    let is_harmless =
        |part: &Part| part.is_filter() || !access.unconfined && part.starts_with("cd");
    parts
        .iter()
        .filter(|part| !is_harmless(part) && !rules.iter().any(|rule| rule.covers(part, access)))
        .collect()
}

fn names(parts: &[&Part]) -> String {
    let name = |part: &&Part| {
        let start = part.text.lines().next().unwrap_or_default();
        let start = &start[..start.floor_char_boundary(PART_BYTES)];
        format!("`{start}{}`", if start.len() < part.text.len() { "…" } else { "" })
    };
    let mut names: Vec<_> = parts.iter().take(3).map(name).collect();
    names.extend((parts.len() > 3).then(|| format!("{} more", parts.len() - 3)));
    names.join(", ")
}

/// Words that follow "run", with a space before them.
pub(super) fn describe(access: &Access) -> String {
    let network = access.network.then(|| "the network".to_owned());
    let paths =
        access.paths.iter().map(|path| format!("read and write access to {}", path.display()));
    let more: Vec<_> = network.into_iter().chain(paths).collect();
    match access.unconfined {
        true => " outside the sandbox".to_owned(),
        false if more.is_empty() => String::new(),
        false => format!(" with {}", more.join(" and ")),
    }
}
