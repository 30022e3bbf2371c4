//! How text looks. Only the terminal's own palette is used, so it suits any background.

use std::fmt::Write;
use std::ops::BitOr;

/// A colour and some effects. `a | b` has the effects of both, and the colour of `b` if it has one.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Style {
    colour: u8,
    /// Bit `n` stands for the terminal's attribute `n`.
    effects: u16,
}

pub const PLAIN: Style = colour(0);
pub const BOLD: Style = effect(1);
pub const DIM: Style = effect(2);
pub const ITALIC: Style = effect(3);
pub const UNDERLINE: Style = effect(4);
pub const REVERSE: Style = effect(7);
pub const STRUCK: Style = effect(9);
/// Not seen: wrapping keeps such text in one piece, so that it can be copied.
pub const UNBROKEN: Style = effect(15);

// Yellow fades on white and blue on black, so neither is used.
pub const RED: Style = colour(31);
pub const GREEN: Style = colour(32);
pub const MAGENTA: Style = colour(35);
pub const CYAN: Style = colour(36);

const fn colour(colour: u8) -> Style {
    Style { colour, effects: 0 }
}

const fn effect(attribute: u8) -> Style {
    Style { colour: 0, effects: 1 << attribute }
}

impl BitOr for Style {
    type Output = Style;

    fn bitor(self, top: Style) -> Style {
        let colour = if top.colour == 0 { self.colour } else { top.colour };
        Style { colour, effects: self.effects | top.effects }
    }
}

impl Style {
    pub fn has(self, effect: Style) -> bool {
        self.effects & effect.effects != 0
    }

    /// Appends `text` with the escape codes that show it in this style.
    pub fn paint(self, text: &str, in_colour: bool, out: &mut String) {
        let effects = (1..=9).filter(|attribute| self.has(effect(*attribute)));
        let colour = Some(self.colour).filter(|colour| in_colour && *colour != 0);
        let codes: Vec<_> = effects.chain(colour).map(|code| code.to_string()).collect();
        if codes.is_empty() {
            out.push_str(text);
        } else {
            let _ = write!(out, "\x1b[{}m{text}\x1b[0m", codes.join(";"));
        }
    }
}
