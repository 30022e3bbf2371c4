//! Telling harmless git settings from those that may run a program.
//!
//! This is no full parser, and need not be: only lines of the plainest form are ever called
//! harmless, and git cannot read those in another way.

/// What `git init`, `clone`, `remote add`, `branch` and setting an identity write.
const HARMLESS: &str = "
    branch.description branch.merge branch.pushremote branch.rebase branch.remote
    branch.vscode-merge-base commit.gpgsign core.autocrlf core.bare core.eol core.filemode
    core.ignorecase core.logallrefupdates core.precomposeunicode core.repositoryformatversion
    core.sparsecheckout core.sparsecheckoutcone core.symlinks extensions.objectformat
    extensions.refstorage extensions.worktreeconfig gc.auto init.defaultbranch
    lfs.repositoryformatversion pull.ff pull.rebase push.autosetupremote push.default remote.fetch
    remote.partialclonefilter remote.promisor remote.tagopt remote.url submodule.active
    submodule.url tag.gpgsign user.email user.name";

/// One line of a config file.
#[derive(PartialEq)]
pub struct Line<'a> {
    /// The header that it stands under, as written.
    header: &'a str,
    text: &'a str,
}

impl Line<'_> {
    /// `section.key` in lower case without any subsection, and the value as written.
    fn entry(&self) -> Option<(String, &str)> {
        let section = self.header.strip_prefix('[')?.split([' ', '\t', '.', ']']).next()?;
        let text = self
            .text
            .strip_prefix(self.header)
            .map_or(self.text, |_| self.text.split_once(']').map_or("", |(_, rest)| rest));
        let (key, value) = text.split_once('=')?;
        Some((format!("{section}.{}", key.trim_ascii()).to_ascii_lowercase(), value.trim_ascii()))
    }

    /// `work_tree` judges the value of `core.worktree`, which a submodule needs.
    pub fn is_harmless(&self, work_tree: impl Fn(&str) -> bool) -> bool {
        let plain = |text: &str| !text.contains(|c: char| c == '\\' || c.is_control() && c != '\t');
        let plain_header = plain(self.header)
            && self.header.find(']').is_some_and(|end| end + 1 == self.header.len());
        if self.text.is_empty() || self.text.starts_with(['#', ';']) {
            return plain(self.text);
        }
        plain_header
            && plain(self.text)
            && (self.text == self.header
                || self.entry().is_some_and(|(name, value)| match name.as_str() {
                    "core.worktree" => !value.contains(['"', '#', ';']) && work_tree(value),
                    // `helper::address` names a program.
                    _ => !value.contains("::") && HARMLESS.split_whitespace().any(|n| n == name),
                }))
    }

    pub fn text(&self) -> &str {
        self.text
    }
}

pub fn lines(config: &str) -> Vec<Line<'_>> {
    let mut header = "";
    let texts = config.trim_start_matches('\u{feff}').lines().map(str::trim_ascii);
    let line = |text| {
        if str::starts_with(text, '[') {
            header = text;
        }
        Line { header, text }
    };
    texts.map(line).collect()
}

/// Each setting's `section.key`, and its value without quotes or comment.
pub fn entries(config: &[u8]) -> Vec<(String, String)> {
    let value = |written: &str| match written.strip_prefix('"') {
        Some(quoted) => quoted.split('"').next().unwrap_or_default().to_owned(),
        None => written.split(['#', ';']).next().unwrap_or_default().trim_end().to_owned(),
    };
    let config = String::from_utf8_lossy(config);
    let entry = |line: &Line| line.entry().map(|(name, written)| (name, value(written)));
    lines(&config).iter().filter_map(entry).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kept(config: &str) -> Vec<String> {
        let harmless = lines(config).into_iter().filter(|line| line.is_harmless(|_| false));
        harmless.map(|line| line.text.to_owned()).collect()
    }

    #[test]
    fn what_git_writes_for_a_clone_is_harmless() {
        let config = "[core]\n\tbare = false\n[remote \"origin\"]\n\turl = git@example.com:a/b\n";
        assert_eq!(kept(config).len(), 4);
    }

    #[test]
    fn a_setting_that_runs_a_program_is_not_harmless_however_it_is_written() {
        for config in [
            "[core]\nfsmonitor = run",
            "[CORE]\r\nHooksPath=run\r\n",
            "[core] pager = run",
            "[user][core]\nname = run",
            "[user]\nname = x\\\nrun",
            "[user]\nname = x\r[core]pager = run",
            "[alias]\nst = !run",
            "[include]\npath = run",
            "[remote \"o\"]\nurl = ext::run",
            "[core]\nworktree = /run",
        ] {
            assert!(!kept(config).concat().contains("run"), "{config}");
        }
    }

    #[test]
    fn values_are_read_past_quotes_comments_and_byte_order_marks() {
        let config = "\u{feff}[core] hooksPath = a # why\r\n[includeIf \"x\"]\n path = \"b c\"";
        let expected = [("core.hookspath", "a"), ("includeif.path", "b c")];
        assert_eq!(entries(config.as_bytes()), expected.map(|(n, v)| (n.into(), v.into())));
    }
}
