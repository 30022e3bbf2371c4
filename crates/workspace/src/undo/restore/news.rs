//! Tells a session's model what has been undone. The news waits in a file, since the undo may
//! happen in another process, and the session may go on in a third.

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;

use super::report::quoted;
use super::{Action, History, Options, Origin, Report, standings};
use crate::undo::store::{Store, private_file, private_folder, short_name};

/// How many files of each sort the model is told about by name.
const MAX_NAMED: usize = 30;

impl History {
    /// What has been undone or redone of `session`'s prompts, in words for its model, since this
    /// was last called.
    pub fn take_news(&self, session: &str) -> Option<String> {
        let path = self.news_path(session);
        let news = fs::read_to_string(&path).ok()?;
        fs::remove_file(path).ok().map(|()| news.trim_end().to_owned())
    }

    /// Call when `session` has forgotten its later part, and with it any news told there.
    /// The news becomes how things stand with the prompts that it still `remembers`.
    pub fn retell(&self, session: &str, remembers: &dyn Fn(Origin) -> bool) -> io::Result<()> {
        self.take_news(session);
        let Some(root) = self.find_root()? else { return Ok(()) };
        let store = Store::folder_for(&self.state_dir, &root);
        for standing in standings(&store, &Options::default())? {
            if let Some((action, _)) = standing.last.filter(|_| remembers(standing.header.origin()))
            {
                self.add_news(session, &format!("{}.", headline(action, &standing.header.text)))?;
            }
        }
        Ok(())
    }

    pub(super) fn tell(&self, session: &str, report: &Report) -> io::Result<()> {
        let lines = report.lines(MAX_NAMED).join("\n");
        self.add_news(session, &format!("{}:\n{lines}", headline(report.action, &report.prompt)))
    }

    fn add_news(&self, session: &str, news: &str) -> io::Result<()> {
        let path = self.news_path(session);
        path.parent().map_or(Ok(()), private_folder)?;
        private_file().append(true).open(path)?.write_all(format!("{news}\n").as_bytes())
    }

    fn news_path(&self, session: &str) -> PathBuf {
        self.state_dir.join("undo/news").join(short_name(session.as_bytes()))
    }
}

fn headline(action: Action, prompt: &str) -> String {
    let verb = if action == Action::Undo { "undid" } else { "put back" };
    format!("The user {verb} your changes for {}", quoted(prompt))
}
