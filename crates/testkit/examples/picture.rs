//! Plays `trench demo` in a terminal emulator, and prints the screen as the README's picture:
//!
//! ```sh
//! cargo build && cargo run -p trench-testkit --example picture target/debug/trench > docs/picture.svg
//! ```

use std::error::Error;
use std::path::Path;

use trench_testkit::vt100::{Cell, Color, Screen};
use trench_testkit::{Project, Terminal};

const COLUMNS: u16 = 100;
const ROWS: u16 = 60;
/// A cell's size and the margin, in pixels.
const WIDTH: f32 = 8.4;
const HEIGHT: u16 = 19;
const MARGIN: u16 = 24;
const BACKGROUND: &str = "#15181e";
const FONTS: &str = "ui-monospace, SFMono-Regular, Menlo, Consolas, 'DejaVu Sans Mono', monospace";

fn main() -> Result<(), Box<dyn Error>> {
    let binary = std::env::args().nth(1).ok_or("give the path of the trench binary")?;
    let project = Project::new(Path::new(&binary).canonicalize()?);
    let mut terminal = Terminal::start(project.trench().arg("demo"), COLUMNS, ROWS);
    if terminal.finish() != Some(0) {
        return Err(terminal.text().into());
    }
    print!("{}", terminal.look(picture));
    Ok(())
}

fn picture(screen: &Screen) -> String {
    // The first row is blank, and the cursor is below the last.
    let rows = 1..screen.cursor_position().0;
    let width = f32::from(COLUMNS) * WIDTH + f32::from(2 * MARGIN);
    let height = (rows.end - rows.start) * HEIGHT + 2 * MARGIN;
    let mut svg = format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width:.0}\" height=\"{height}\" \
         viewBox=\"0 0 {width:.0} {height}\" font-family=\"{FONTS}\" font-size=\"14\">\n\
         <title>Trench finds a bug, mends it and runs the tests</title>\n\
         <rect width=\"100%\" height=\"100%\" rx=\"10\" fill=\"{BACKGROUND}\"/>\n"
    );
    for row in rows.clone() {
        let cells: Vec<_> = (0..COLUMNS).filter_map(|column| screen.cell(row, column)).collect();
        let (top, mut column) = (MARGIN + (row - rows.start) * HEIGHT, 0);
        // Each word is placed by itself, so that columns line up in any font.
        for word in cells.chunk_by(|a, b| is_blank(a) == is_blank(b) && look(a) == look(b)) {
            let left = f32::from(MARGIN) + column as f32 * WIDTH;
            svg.extend((!is_blank(word[0])).then(|| element(word, left, top)));
            column += word.len();
        }
    }
    svg + "</svg>\n"
}

fn element(word: &[&Cell], left: f32, top: u16) -> String {
    let (mut colour, weight, is_inverse) = look(word[0]);
    let mut svg = String::new();
    if is_inverse {
        let width = word.len() as f32 * WIDTH;
        svg = format!(
            "<rect x=\"{left:.1}\" y=\"{top}\" width=\"{width:.1}\" height=\"{HEIGHT}\" fill=\"{colour}\"/>"
        );
        colour = BACKGROUND;
    }
    let text: String = word.iter().map(|cell| cell.contents()).collect();
    let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    let base = top + 14;
    format!("{svg}<text x=\"{left:.1}\" y=\"{base}\" fill=\"{colour}\"{weight}>{text}</text>\n")
}

fn is_blank(cell: &Cell) -> bool {
    cell.contents().trim().is_empty()
}

/// Its colour, its weight, and whether it is inverse.
fn look(cell: &Cell) -> (&'static str, &'static str, bool) {
    let colour = match cell.fgcolor() {
        Color::Idx(1) => "#f0808a",
        Color::Idx(2) => "#8fd08a",
        Color::Idx(5) => "#cf9cf0",
        Color::Idx(6) => "#6cc9d8",
        _ if cell.dim() => "#8890a0",
        _ => "#dde1e8",
    };
    (colour, if cell.bold() { " font-weight=\"bold\"" } else { "" }, cell.inverse())
}
