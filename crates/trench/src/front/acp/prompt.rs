//! From the editor's content blocks to one prompt.

use std::path::PathBuf;

use agent_client_protocol::Error;
use agent_client_protocol::v1::schema::{ContentBlock, EmbeddedResourceResource};
use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::Url;
use trench_agent::Agent;
use trench_model::{Content, Image};

use super::INVALID_PARAMS;

/// A mention stays where it is in the sentence, and the text of an attached file goes at the end.
pub fn content(blocks: Vec<ContentBlock>, agent: &Agent) -> Result<Content, Error> {
    let (mut content, mut attached) = (Content::default(), String::new());
    for block in blocks {
        let words = match block {
            ContentBlock::Text(block) => block.text,
            ContentBlock::ResourceLink(link) => place(&link.uri),
            ContentBlock::Resource(block) => match block.resource {
                EmbeddedResourceResource::TextResourceContents(file) => {
                    let place = place(&file.uri);
                    let text = agent.mask_file(&path(&file.uri).unwrap_or_default(), &file.text);
                    attached += &format!("\n\n<file path={place:?}>\n{text}\n</file>");
                    place
                }
                EmbeddedResourceResource::BlobResourceContents(file) => place(&file.uri),
                _ => continue,
            },
            ContentBlock::Image(_) if !agent.model().images => {
                return Err(Error::new(INVALID_PARAMS, "This model does not take images."));
            }
            ContentBlock::Image(block) => {
                let refused = |why| Error::new(INVALID_PARAMS, format!("Bad image: {why}"));
                content.images.push(image(&block.data).map_err(refused)?);
                continue;
            }
            _ => return Err(Error::new(INVALID_PARAMS, "Send text, files or images.")),
        };
        let is_joined = |c: Option<char>| c.is_some_and(|c| !c.is_whitespace());
        if is_joined(content.text.chars().next_back()) && is_joined(words.chars().next()) {
            content.text.push(' ');
        }
        content.text += &words;
    }
    content.text += &attached;
    Ok(content)
}

/// The path of a `file:` URI, which the file tools take, with any lines selected. Or else the URI.
fn place(uri: &str) -> String {
    let Some(path) = path(uri) else { return uri.to_owned() };
    let selection = uri.split_once('#').map(|(_, lines)| format!(" ({lines})"));
    format!("{}{}", path.display(), selection.unwrap_or_default())
}

fn path(uri: &str) -> Option<PathBuf> {
    Url::parse(uri).ok().filter(|url| url.scheme() == "file")?.to_file_path().ok()
}

fn image(base64: &str) -> anyhow::Result<Image> {
    Ok(trench_agent::image(&BASE64_STANDARD.decode(base64)?)?)
}
