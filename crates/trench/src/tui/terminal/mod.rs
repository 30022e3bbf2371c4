//! The terminal itself: taking it over, and giving it back however Trench ends.

mod keyboard;
mod screen;

use std::io::{self, Write};
use std::time::{Duration, Instant};

use base64::Engine;
pub use keyboard::Key;
use keyboard::{Input, Keyboard};
use parking_lot::Mutex;
use rustix::process::{Signal, kill_current_process_group};
use rustix::termios::{self, OptionalActions, Termios};
pub use screen::Frame;
use screen::Screen;

use super::text::Line;
use crate::host::variable;

const PASTE_MARKS_ON: &str = "\x1b[?2004h";
const FOCUS_REPORTS_ON: &str = "\x1b[?1004h";
const MODES_OFF: &str = "\x1b[?2004l\x1b[?1004l\x1b[?25h";
/// Asks for the keyboard protocol and the terminal's kind. Nothing waits for the answers.
const QUESTIONS: &str = "\x1b[?u\x1b[c";
/// These set the flags and do not stack, so either may be sent twice.
const RICH_KEYS_ON: &str = "\x1b[=1u";
const RICH_KEYS_OFF: &str = "\x1b[=0u";

/// Where the terminal does not report focus, a person who typed this lately is still looking.
const ATTENTION: Duration = Duration::from_secs(5);

/// The latest panic. Its message waits until the terminal is fit to show it.
static PANIC: Mutex<Option<String>> = Mutex::new(None);

pub struct Terminal {
    keyboard: Keyboard,
    screen: Screen,
    original: Termios,
    has_rich_keys: bool,
    has_asked: bool,
    has_focus: Option<bool>,
    typed_at: Instant,
}

impl Terminal {
    pub fn open() -> io::Result<Self> {
        let mut terminal = Terminal {
            keyboard: Keyboard::new()?,
            screen: Screen::default(),
            original: termios::tcgetattr(io::stdin())?,
            has_rich_keys: false,
            has_asked: false,
            has_focus: None,
            typed_at: Instant::now(),
        };
        terminal.screen.in_colour = variable("NO_COLOR").is_none();
        std::panic::set_hook(Box::new(|panic| {
            *PANIC.lock() = Some(panic.to_string());
        }));
        terminal.take()?;
        Ok(terminal)
    }

    /// Takes the terminal over, at the start or after another program had it.
    pub fn take(&mut self) -> io::Result<()> {
        let mut raw = self.original.clone();
        raw.make_raw();
        termios::tcsetattr(io::stdin(), OptionalActions::Now, &raw)?;
        self.screen.invalidate();
        let focus = if self.has_asked { FOCUS_REPORTS_ON } else { "" };
        send(&[PASTE_MARKS_ON, focus, if self.has_rich_keys { RICH_KEYS_ON } else { "" }].concat())
    }

    /// Erases the live rows, and leaves the terminal as it was found.
    pub fn release(&mut self) -> io::Result<()> {
        self.screen.invalidate();
        let erase = self.screen.update(&[], Frame::default());
        let keys = if self.has_rich_keys { RICH_KEYS_OFF } else { "" };
        let sent = send(&[&erase, MODES_OFF, keys].concat());
        termios::tcsetattr(io::stdin(), OptionalActions::Now, &self.original)?;
        sent
    }

    /// Stops as Ctrl-Z stops any program, and returns when the shell brings it back.
    pub fn suspend(&mut self) -> io::Result<()> {
        self.release()?;
        kill_current_process_group(Signal::TSTP)?;
        self.take()
    }

    /// Its columns and rows, as they are now.
    pub fn size(&mut self) -> (usize, usize) {
        let size = termios::tcgetwinsize(io::stdout()).ok();
        let size = size.filter(|size| size.ws_col > 0 && size.ws_row > 0);
        let (width, height) = size.map_or((80, 24), |it| (it.ws_col.into(), it.ws_row.into()));
        self.screen.resize(width, height);
        (width, height)
    }

    pub fn draw(&mut self, finished: &[Line], frame: Frame) -> io::Result<()> {
        send(&self.screen.update(finished, frame))
    }

    /// Starts again at the top of an empty screen.
    pub fn clear(&mut self) -> io::Result<()> {
        self.release()?;
        send("\x1b[H\x1b[2J")?;
        self.take()
    }

    /// Rings the bell, unless the person is looking.
    pub fn ring(&self) -> io::Result<()> {
        let is_looking = self.has_focus.unwrap_or(self.typed_at.elapsed() < ATTENTION);
        send(if is_looking { "" } else { "\x07" })
    }

    /// Asks the terminal to put `text` on the clipboard, which also works over SSH.
    pub fn copy(&self, text: &str) -> io::Result<()> {
        send(&format!("\x1b]52;c;{}\x07", base64::prelude::BASE64_STANDARD.encode(text)))
    }

    /// Waits until there may be a key.
    pub async fn wait(&mut self) -> io::Result<()> {
        // Asked any sooner, the answers would land in the shell of a run that fails at its start.
        if !std::mem::replace(&mut self.has_asked, true) {
            send(&[QUESTIONS, FOCUS_REPORTS_ON].concat())?;
        }
        self.keyboard.wait().await
    }

    /// The next key that has already been typed, if any.
    pub fn key(&mut self) -> io::Result<Option<Key>> {
        while let Some(input) = self.keyboard.next()? {
            match input {
                Input::Key(key) => {
                    self.typed_at = Instant::now();
                    return Ok(Some(key));
                }
                Input::Focus(has_focus) => self.has_focus = Some(has_focus),
                // Of the terminals in use, all but these two rewrap. One that is silent is taken
                // not to, since that mistake leaves a stray row and the other would erase one.
                Input::Identified => {
                    self.screen.rewraps = variable("XTERM_VERSION").is_none()
                        && variable("TERM").as_deref() != Some("linux");
                }
                Input::HasRichKeys => {
                    self.has_rich_keys = true;
                    send(RICH_KEYS_ON)?;
                }
            }
        }
        Ok(None)
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        // Nothing more can be done for a terminal that is gone.
        let _ = self.release();
        if !std::thread::panicking() {
            drop(std::panic::take_hook());
        }
        if let Some(panic) = PANIC.lock().take() {
            let _ = writeln!(io::stderr(), "trench: {}", crate::inert::inert(&panic));
        }
    }
}

/// Writes past the standard library's line buffer, which would split an update in two.
fn send(codes: &str) -> io::Result<()> {
    let mut rest = codes.as_bytes();
    while !rest.is_empty() {
        rest = &rest[rustix::io::retry_on_intr(|| rustix::io::write(io::stdout(), rest))?..];
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The test starts itself again, on a terminal, to be the program that panics.
    #[tokio::test]
    async fn a_panic_restores_the_terminal_and_is_then_shown() {
        if variable("IS_ON_TERMINAL").is_some() {
            let _terminal = Terminal::open().expect("a terminal");
            panic!("out of \x1b[2Jcheese");
        }
        let mut again = std::process::Command::new(std::env::current_exe().expect("this test"));
        again.arg("a_panic_restores_the_terminal").env_clear().env("IS_ON_TERMINAL", "1");
        let mut terminal = trench_testkit::Terminal::start(&mut again, 100, 40);
        assert_eq!(terminal.finish(), Some(101));
        assert!(terminal.is_restored());
        assert!(terminal.text().contains("\nout of ␛[2Jcheese\n"), "{}", terminal.text());
    }
}
