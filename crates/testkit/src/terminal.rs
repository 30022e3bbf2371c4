//! A program on a pseudo-terminal, seen through a terminal emulator.

use std::fs::File;
use std::io::{Read, Write};
use std::num::NonZeroU16;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use rustix::fs::{Mode, OFlags};
use rustix::process::{Pid, Signal};
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{self, LocalModes, Winsize};

const PATIENCE: Duration = Duration::from_secs(60);
const SCROLLBACK: usize = 30_000;
const UPDATE_BEGINS: &[u8] = b"\x1b[?2026h";
const UPDATE_ENDS: &[u8] = b"\x1b[?2026l";
const WRAP_ON: &[u8] = b"\x1b[?7h";
const WRAP_OFF: &[u8] = b"\x1b[?7l";

/// A terminal with one program in it. Dropping it ends the program.
pub struct Terminal {
    master: File,
    /// Kept open, so that the terminal's settings outlive the program.
    slave: File,
    child: Child,
    shared: Arc<(Mutex<Emulator>, Condvar)>,
}

struct Emulator {
    parser: vt100::Parser,
    output: Vec<u8>,
    /// How much of `output` is on the screen.
    shown: usize,
    /// Where the update starts that has not ended yet.
    open: Option<usize>,
    wraps: bool,
}

impl Emulator {
    /// Like a real terminal, it shows a synchronised update only when all of it has come.
    fn receive(&mut self, bytes: &[u8]) {
        let start = self.output.len().saturating_sub(UPDATE_BEGINS.len() - 1);
        self.output.extend(bytes);
        for (at, window) in self.output[start..].windows(UPDATE_BEGINS.len()).enumerate() {
            match window {
                UPDATE_BEGINS => self.open = Some(self.shown.max(start + at)),
                UPDATE_ENDS => self.open = None,
                _ => {}
            }
        }
        let ready = self.open.unwrap_or(self.output.len());
        while self.shown < ready {
            self.show_some(ready);
        }
    }

    /// The parser knows no way to turn wrapping off. So while it is off, the parser gets a byte at
    /// a time, and the cursor is kept in the last column.
    fn show_some(&mut self, ready: usize) {
        let rest = &self.output[self.shown..ready];
        let length = match self.wraps {
            true => rest.iter().position(|byte| *byte == b'l').map_or(rest.len(), |at| at + 1),
            false => 1,
        };
        let column = |parser: &vt100::Parser| parser.screen().cursor_position().1;
        let before = column(&self.parser);
        self.parser.process(&rest[..length]);
        self.shown += length;
        let (after, edge) = (column(&self.parser), self.parser.screen().size().1.get());
        if !self.wraps && after == edge && after > before {
            self.parser.process(b"\x1b[D");
        }
        let shown = &self.output[..self.shown];
        self.wraps = shown.ends_with(WRAP_ON) || (self.wraps && !shown.ends_with(WRAP_OFF));
    }
}

impl Terminal {
    /// Starts `command` as the foreground of a new terminal.
    pub fn start(command: &mut Command, columns: u16, rows: u16) -> Terminal {
        let master = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
        rustix::io::fcntl_setfd(&master, rustix::io::FdFlags::CLOEXEC).unwrap();
        pty::grantpt(&master).and_then(|()| pty::unlockpt(&master)).unwrap();
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
        let name = pty::ptsname(&master, Vec::new()).unwrap();
        let slave = File::from(rustix::fs::open(name, flags, Mode::empty()).unwrap());
        let master = File::from(master);
        termios::tcsetwinsize(&master, size(columns, rows)).unwrap();

        let [stdin, stdout, stderr] = [(); 3].map(|()| slave.try_clone().unwrap());
        command.stdin(stdin).stdout(stdout).stderr(stderr).env("TERM", "xterm-256color");
        let take_terminal = || {
            rustix::process::setsid()?;
            Ok(rustix::process::ioctl_tiocsctty(rustix::stdio::stdin())?)
        };
        // SAFETY: the closure makes two system calls, and neither allocates nor locks.
        #[allow(unsafe_code, reason = "std has no other way to give a child its terminal")]
        let child = unsafe { command.pre_exec(take_terminal) }.spawn().unwrap();

        let parser = vt100::Parser::new(positive(rows), positive(columns), SCROLLBACK);
        let emulator = Emulator { parser, output: Vec::new(), shown: 0, open: None, wraps: true };
        let shared = Arc::new((Mutex::new(emulator), Condvar::new()));
        let (mut reader, emulator) = (master.try_clone().unwrap(), shared.clone());
        std::thread::spawn(move || {
            let mut buffer = [0; 1 << 14];
            while let Ok(length @ 1..) = reader.read(&mut buffer) {
                emulator.0.lock().unwrap().receive(&buffer[..length]);
                emulator.1.notify_all();
            }
        });
        Terminal { master, slave, child, shared }
    }

    /// Types `keys`, all at once.
    pub fn send(&self, keys: &str) -> &Terminal {
        (&self.master).write_all(keys.as_bytes()).unwrap();
        self
    }

    /// Types a line and Enter.
    pub fn enter(&self, line: &str) -> &Terminal {
        self.send(&format!("{line}\r"))
    }

    /// Pastes `text` as a terminal does: marked, and with carriage returns.
    pub fn paste(&self, text: &str) -> &Terminal {
        self.send(&format!("\x1b[200~{}\x1b[201~", text.replace('\n', "\r")))
    }

    /// Changes the window's size. Like xterm, the emulator cuts rows off and does not rewrap them.
    pub fn resize(&self, columns: u16, rows: u16) {
        let mut emulator = self.shared.0.lock().unwrap();
        emulator.parser.set_size(positive(rows), positive(columns));
        termios::tcsetwinsize(&self.master, size(columns, rows)).unwrap();
    }

    /// Waits until `text` is on the screen.
    #[track_caller]
    pub fn wait_for(&self, text: &str) -> &Terminal {
        self.wait_until(|screen| screen.contents().contains(text))
    }

    /// Waits until the screen meets `condition`, and panics after a minute.
    #[track_caller]
    pub fn wait_until(&self, condition: impl Fn(&vt100::Screen) -> bool) -> &Terminal {
        let (emulator, changed) = &*self.shared;
        let unmet = |emulator: &mut Emulator| !condition(emulator.parser.screen());
        let waited = changed.wait_timeout_while(emulator.lock().unwrap(), PATIENCE, unmet);
        let timed_out = waited.unwrap().1.timed_out();
        assert!(!timed_out, "the screen never got there:\n{}", self.text());
        self
    }

    /// Looks at the screen's cells, cursor and modes.
    pub fn look<T>(&self, look: impl FnOnce(&vt100::Screen) -> T) -> T {
        look(self.shared.0.lock().unwrap().parser.screen())
    }

    /// The scrollback and the screen as selecting all would copy them: wrapped rows are joined.
    pub fn text(&self) -> String {
        let mut emulator = self.shared.0.lock().unwrap();
        let screen = emulator.parser.screen_mut();
        let mut text = String::new();
        for depth in (1..=screen.scrollback_len()).rev() {
            screen.set_scrollback(depth);
            text.extend(screen.rows(0, u16::MAX).next());
            text += if screen.row_wrapped(0) { "" } else { "\n" };
        }
        screen.set_scrollback(0);
        text + &screen.contents()
    }

    /// Every byte that the program has written.
    pub fn output(&self) -> Vec<u8> {
        self.shared.0.lock().unwrap().output.clone()
    }

    /// Whether the terminal is as a shell expects it: lines, echo, a cursor and no paste marks.
    pub fn is_restored(&self) -> bool {
        let modes = termios::tcgetattr(&self.slave).unwrap().local_modes;
        modes.contains(LocalModes::ICANON | LocalModes::ECHO | LocalModes::ISIG)
            && self.look(|screen| !screen.hide_cursor() && !screen.bracketed_paste())
    }

    /// The program's process id.
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Sends the program a signal.
    pub fn signal(&self, signal: Signal) {
        rustix::process::kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// Waits for the program to end and for its output to be shown, and returns its exit code.
    #[track_caller]
    pub fn finish(&mut self) -> Option<i32> {
        let began = std::time::Instant::now();
        while self.child.try_wait().unwrap().is_none() {
            assert!(began.elapsed() < PATIENCE, "it never ended:\n{}", self.text());
            std::thread::sleep(Duration::from_millis(2));
        }
        // Output arrives in order, so once this mode shows, all before it has.
        let _ = self.slave.write_all(b"\x1b=");
        self.wait_until(vt100::Screen::application_keypad);
        self.child.wait().unwrap().code()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

fn size(columns: u16, rows: u16) -> Winsize {
    Winsize { ws_col: columns, ws_row: rows, ws_xpixel: 0, ws_ypixel: 0 }
}

fn positive(count: u16) -> NonZeroU16 {
    count.try_into().unwrap()
}
