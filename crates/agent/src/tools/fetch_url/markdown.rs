//! From HTML to the Markdown of what a reader came for.

use std::collections::HashMap;

use htmd::element_handler::Handlers;
use htmd::options::{BulletListMarker, NestingDepthLimit, Options};
use htmd::{Element, HtmlToMarkdown};

const NOT_CONTENT: [&str; 9] =
    ["head", "script", "style", "noscript", "template", "svg", "iframe", "nav", "select"];
/// The converter recurses, and the parser's time grows with the square of the depth.
const MAX_DEPTH: usize = 200;
/// Elements that are never closed, or need not be.
const OPEN_ENDED: &str = "area base br col dd dt embed hr img input li link meta option p param \
    source td th tr track wbr circle line path polygon rect stop use";

/// `None` for a page that is nested too deeply to convert.
pub(super) fn convert(html: &str) -> Option<String> {
    if most_open(html) > 10 * MAX_DEPTH {
        return None;
    }
    let options = Options {
        bullet_list_marker: BulletListMarker::Dash,
        ul_bullet_spacing: 1,
        ol_number_spacing: 1,
        pad_table_cells: false,
        bare_pre_as_code_block: true,
        nesting_depth_limit: NestingDepthLimit::Error(MAX_DEPTH),
        ..Options::default()
    };
    // An inline image would be pages of base64.
    let image = |handlers: &dyn Handlers, image: &Element| match image.node.attrs().get("src") {
        Some(source) if source.starts_with("data:") => {
            image.node.attr("alt").map(|alt| alt.to_string().into())
        }
        _ => handlers.fallback(image),
    };
    let builder = HtmlToMarkdown::builder().options(options).skip_tags(NOT_CONTENT.into());
    let converter = builder.add_handler(vec!["img"], image).build();
    let tree = converter.html_to_tree(html).ok()?;
    let page = converter.convert(&tree).ok()?;
    let title = tree.root().find(|node| node.tag_name() == Some("title"));
    let title = title.and_then(|title| Some(title.first_child()?.text()?.trim().to_owned()));
    Some(match title.filter(|title| !page.contains(title.as_str())) {
        Some(title) => format!("# {title}\n\n{page}"),
        None => page,
    })
}

/// The most elements of one name that are open at once, found without parsing.
fn most_open(html: &str) -> usize {
    let (mut open, mut most, mut in_script) = (HashMap::<_, usize>::new(), 0, false);
    for tag in html.split('<').skip(1) {
        let (closes, rest) = tag.strip_prefix('/').map_or((false, tag), |rest| (true, rest));
        let name = rest.split(|c: char| !c.is_ascii_alphanumeric()).next().unwrap_or_default();
        if name.eq_ignore_ascii_case("script") {
            in_script = !closes;
        } else if !in_script && name.starts_with(char::is_alphabetic) {
            let count = open.entry(name).or_default();
            *count = if closes { count.saturating_sub(1) } else { *count + 1 };
            if *count > most && !OPEN_ENDED.split(' ').any(|it| it.eq_ignore_ascii_case(name)) {
                most = *count;
            }
        }
    }
    most
}
