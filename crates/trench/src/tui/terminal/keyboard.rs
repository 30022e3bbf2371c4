//! From the terminal's bytes to keys. It reads only when asked, so an editor can have the terminal.

use std::collections::VecDeque;
use std::io::{self, Stdin};
use std::time::{Duration, Instant};

use termina::escape::csi::Csi;
use termina::event::{KeyCode, KeyEvent, Modifiers};
use termina::{Event, Parser};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

/// The pieces of one paste come closer together than this, and a person's keys do not.
const PASTE_GAP: Duration = Duration::from_millis(30);

/// A key, with the usual other ways of typing it folded in: Ctrl-B is `Left`.
#[derive(Clone, Debug, PartialEq)]
pub enum Key {
    Char(char),
    Ctrl(char),
    Alt(char),
    Paste(String),
    Enter,
    Newline,
    Tab,
    BackTab,
    Esc,
    Backspace,
    WordBackspace,
    Delete,
    Left,
    Right,
    WordLeft,
    WordRight,
    Up,
    Down,
    Home,
    End,
    PageUp,
    PageDown,
}

/// What the terminal sends.
pub enum Input {
    Key(Key),
    Focus(bool),
    /// It answered the question of what it is.
    Identified,
    /// It can tell Shift-Enter from Enter.
    HasRichKeys,
}

pub struct Keyboard {
    stdin: AsyncFd<Stdin>,
    parser: Parser,
    inputs: VecDeque<Input>,
    pasted_at: Option<Instant>,
}

impl Keyboard {
    #[allow(deprecated, reason = "the danger is a descriptor that closes, and stdin never does")]
    pub fn new() -> io::Result<Self> {
        let stdin = AsyncFd::with_interest(io::stdin(), Interest::READABLE)?;
        Ok(Keyboard { stdin, parser: Parser::default(), inputs: VecDeque::new(), pasted_at: None })
    }

    /// Waits until there may be input. Fails once the terminal is gone.
    pub async fn wait(&self) -> io::Result<()> {
        let mut readiness = self.stdin.readable().await?;
        if readiness.ready().is_read_closed() {
            return Err(io::ErrorKind::BrokenPipe.into());
        }
        readiness.clear_ready();
        Ok(())
    }

    /// The next input that has already been sent, if any.
    pub fn next(&mut self) -> io::Result<Option<Input>> {
        if self.inputs.is_empty() {
            self.read()?;
        }
        Ok(self.inputs.pop_front())
    }

    fn read(&mut self) -> io::Result<()> {
        let mut bytes = Vec::new();
        // Making the input non-blocking would do the same to the output, and to the shell's.
        while let waiting @ 1.. = rustix::io::ioctl_fionread(&self.stdin)? {
            let mut piece = vec![0; waiting as usize];
            let length = rustix::io::read(&self.stdin, &mut piece)?;
            bytes.extend(&piece[..length]);
        }
        // Alt with one of these looks like the start of a report, and would swallow what follows.
        if matches!(bytes[..], [] | [0x1b, b']' | b'P']) {
            return Ok(());
        }
        self.parser.parse(&bytes, false);
        let inputs: Vec<_> = std::iter::from_fn(|| self.parser.pop()).filter_map(input).collect();
        match self.unmarked_paste(&inputs) {
            Some(text) => self.inputs.push_back(Input::Key(Key::Paste(text))),
            None => self.inputs.extend(inputs),
        }
        Ok(())
    }

    /// Some terminals do not mark a paste. Several lines that arrive at once are one all the same.
    fn unmarked_paste(&mut self, inputs: &[Input]) -> Option<String> {
        let typed = |input: &Input| match input {
            Input::Key(Key::Char(c)) => Some(*c),
            Input::Key(Key::Enter) => Some('\r'),
            Input::Key(Key::Newline) => Some('\n'),
            Input::Key(Key::Tab) => Some('\t'),
            _ => None,
        };
        let text: String = inputs.iter().map(typed).collect::<Option<_>>()?;
        let goes_on = self.pasted_at.is_some_and(|at| at.elapsed() < PASTE_GAP);
        (goes_on || text.trim_matches('\r').contains('\r')).then(|| {
            self.pasted_at = Some(Instant::now());
            text
        })
    }
}

fn input(event: Event) -> Option<Input> {
    Some(match event {
        Event::Key(event) => Input::Key(key(event)?),
        Event::Paste(text) => Input::Key(Key::Paste(text)),
        Event::FocusIn => Input::Focus(true),
        Event::FocusOut => Input::Focus(false),
        Event::Csi(Csi::Device(_)) => Input::Identified,
        Event::Csi(Csi::Keyboard(_)) => Input::HasRichKeys,
        _ => return None,
    })
}

fn key(KeyEvent { code, modifiers, .. }: KeyEvent) -> Option<Key> {
    let [ctrl, alt, shift] =
        [Modifiers::CONTROL, Modifiers::ALT, Modifiers::SHIFT].map(|it| modifiers.contains(it));
    Some(match code {
        KeyCode::Char(c) if ctrl => match c {
            'a' => Key::Home,
            'b' => Key::Left,
            'e' => Key::End,
            'f' => Key::Right,
            'h' => Key::Backspace,
            'j' => Key::Newline,
            'm' => Key::Enter,
            'n' => Key::Down,
            'p' => Key::Up,
            '[' => Key::Esc,
            '7' | '/' | '-' => Key::Ctrl('_'),
            _ => Key::Ctrl(c),
        },
        KeyCode::Char('b') if alt => Key::WordLeft,
        KeyCode::Char('f') if alt => Key::WordRight,
        KeyCode::Char(c) if alt => Key::Alt(c),
        KeyCode::Char(_) if modifiers.contains(Modifiers::SUPER) => return None,
        KeyCode::Char(c) => Key::Char(c),
        KeyCode::Enter if ctrl || alt || shift => Key::Newline,
        KeyCode::Enter => Key::Enter,
        KeyCode::Tab if !shift => Key::Tab,
        KeyCode::Tab | KeyCode::BackTab => Key::BackTab,
        KeyCode::Escape => Key::Esc,
        KeyCode::Backspace if ctrl || alt => Key::WordBackspace,
        KeyCode::Backspace => Key::Backspace,
        KeyCode::Delete => Key::Delete,
        KeyCode::Left if ctrl || alt => Key::WordLeft,
        KeyCode::Left => Key::Left,
        KeyCode::Right if ctrl || alt => Key::WordRight,
        KeyCode::Right => Key::Right,
        KeyCode::Up => Key::Up,
        KeyCode::Down => Key::Down,
        KeyCode::Home => Key::Home,
        KeyCode::End => Key::End,
        KeyCode::PageUp => Key::PageUp,
        KeyCode::PageDown => Key::PageDown,
        _ => return None,
    })
}
