//! The menu under the prompt: commands after `/`, and files after `@`.

use std::ops::Range;
use std::sync::Arc;

use super::editor::Editor;
use crate::tui::widgets::menu::{Item, Menu};

#[derive(Default)]
pub struct Completion {
    pub commands: Arc<[Item]>,
    /// `None` until they have been listed.
    files: Option<Arc<[Item]>>,
    open: Option<Open>,
    /// Where the word starts for which the person closed the menu.
    dismissed: Option<usize>,
}

struct Open {
    /// The word being completed, with its `/` or `@`.
    word: Range<usize>,
    is_command: bool,
    menu: Menu,
}

impl Completion {
    /// Opens, narrows or closes the menu to suit the word before the caret.
    pub fn follow(&mut self, editor: &Editor) {
        let before = &editor.text()[..editor.caret()];
        let start = before.trim_end_matches(|c: char| !c.is_whitespace()).len();
        let (word, is_command) = (&before[start..], start == 0 && before.starts_with('/'));
        if !is_command && !word.starts_with('@') {
            (self.open, self.dismissed) = (None, None);
            return;
        }
        if self.dismissed == Some(start) {
            return;
        }
        let same = |open: &Open| open.word.start == start && open.is_command == is_command;
        let fresh = || match is_command {
            true => Menu::new(self.commands.clone()),
            false => Menu::new(self.files.clone().unwrap_or_default()),
        };
        let mut menu = self.open.take().filter(same).map_or_else(fresh, |open| open.menu);
        menu.narrow(if is_command { word } else { &word[1..] });
        self.open = Some(Open { word: start..before.len(), is_command, menu });
    }

    /// Goes on matching a large project's files, and returns whether there was any of that to do.
    pub fn advance(&mut self) -> bool {
        self.open.as_mut().is_some_and(|open| open.menu.advance())
    }

    pub fn wants_files(&self) -> bool {
        self.files.is_none() && self.open.as_ref().is_some_and(|open| !open.is_command)
    }

    /// Takes the project's files, or forgets them where they may have changed.
    pub fn set_files(&mut self, files: Option<Arc<[Item]>>, editor: &Editor) {
        self.files = files;
        if self.open.take().is_some() {
            self.follow(editor);
        }
    }

    /// The menu, if it has anything to offer.
    pub fn menu(&self) -> Option<&Menu> {
        self.open.as_ref().map(|open| &open.menu).filter(|menu| menu.selected().is_some())
    }

    pub fn menu_mut(&mut self) -> Option<&mut Menu> {
        self.open.as_mut().map(|open| &mut open.menu).filter(|menu| menu.selected().is_some())
    }

    pub fn dismiss(&mut self) {
        self.dismissed = self.open.take().map(|open| open.word.start);
    }

    /// Puts the selected item in the place of the word. Returns whether the line is then ready to
    /// be sent: it is a command, or the word was complete already.
    pub fn accept(&mut self, editor: &mut Editor) -> bool {
        let Some(Open { word, is_command, menu }) = self.open.take() else { return false };
        let Some(item) = menu.selected() else { return false };
        let text = if is_command { item.label.clone() } else { super::mention(&item.label) };
        let was_complete = editor.text()[word.clone()] == text;
        editor.replace(word, &if text.ends_with('/') { text } else { text + " " });
        is_command || was_complete
    }
}
