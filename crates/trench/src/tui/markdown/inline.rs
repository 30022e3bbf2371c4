//! Emphasis, code and links within one line.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use crate::tui::text::Line;
use crate::tui::text::style::{BOLD, CYAN, DIM, ITALIC, STRUCK, Style, UNBROKEN, UNDERLINE};

/// Put before the text, so that the parser takes it for a paragraph however it starts.
const OPENER: &str = "% ";

pub fn inline(text: &str, base: Style) -> Line {
    if !text.contains(['*', '_', '`', '[', '~', '\\', '&', '<']) {
        return Line::new(base, text);
    }
    // The parser would take a carriage return for the end of a line.
    let source = format!("{OPENER}{}", crate::inert::inert(text));
    let (mut line, mut styles, mut targets) = (Line::default(), Vec::new(), Vec::new());
    for (event, range) in Parser::new_ext(&source, Options::ENABLE_STRIKETHROUGH).into_offset_iter()
    {
        let style = styles.last().copied().unwrap_or(base);
        // Among programmers, these are `__init__` and `2*3*4` far more often than emphasis.
        let is_code = source[range.clone()].starts_with("__")
            || source[..range.start].ends_with(|c: char| c.is_ascii_alphanumeric() || c == ')');
        match event {
            Event::Start(Tag::Strong) | Event::End(TagEnd::Strong) if is_code => {
                line.push(style, &source[range][..2]);
            }
            Event::Start(Tag::Emphasis) | Event::End(TagEnd::Emphasis) if is_code => {
                line.push(style, &source[range][..1]);
            }
            Event::Start(Tag::Strong) => styles.push(style | BOLD),
            Event::Start(Tag::Emphasis) => styles.push(style | ITALIC),
            Event::Start(Tag::Strikethrough) => styles.push(style | STRUCK),
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                styles.push(style | UNDERLINE);
                targets.push(dest_url);
            }
            // Where a link leads is always shown, unless its text has said so already.
            Event::End(TagEnd::Link | TagEnd::Image) => {
                styles.pop();
                let link = &source[range];
                if let Some(target) = targets.pop()
                    && !link.starts_with('<')
                    && !link.starts_with(&format!("[{target}]"))
                {
                    line.push(DIM, &format!(" ({target})"));
                }
            }
            Event::End(_) => drop(styles.pop()),
            Event::Code(code) => line.push(style | CYAN | UNBROKEN, &code),
            Event::Text(text) | Event::InlineHtml(text) => {
                let skip = OPENER.len().saturating_sub(range.start).min(text.len());
                line.push(style, &text[skip..]);
            }
            _ => {}
        }
    }
    line
}

/// Ends the code or bold text that an unfinished line is in, so that its marks never show.
pub fn close_open_marks(text: &mut String) {
    text.truncate(text.trim_end_matches([' ', '*', '`']).len());
    for mark in ["`", "**"] {
        if text.matches(mark).count() % 2 == 1 {
            text.push_str(mark);
        }
    }
}
