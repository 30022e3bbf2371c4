//! Raw streams of SmolLM3-3B from llama.cpp, as the real-model tests record them.

use std::fmt::Write as _;
use std::fs;

use trench_testkit::{Server, Turn, Wire};

use crate::{Chat, calls};

#[tokio::test]
async fn real_streams_are_read_wherever_they_are_split() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures");
    let mut files: Vec<_> = fs::read_dir(folder).unwrap().map(|it| it.unwrap().path()).collect();
    files.sort();
    let mut read = String::new();
    for (seed, file) in (0..).zip(files) {
        let name = file.file_stem().unwrap().to_str().unwrap();
        let is_of = |wire: &Wire| name.starts_with(&format!("{wire:?}").to_lowercase());
        let server = Server::start([Turn::raw(200, fs::read(&file).unwrap())]).split_events(seed);
        let chat = Chat::on(&server, Wire::ALL.into_iter().find(is_of).unwrap());
        let reply = Chat { tool: "read_file", ..chat }.ask().await;
        let (tokens_in, tokens_out) = (reply.usage.prompt_tokens(), reply.usage.output_tokens);
        writeln!(read, "# {name}: {:?}, {tokens_in} in, {tokens_out} out", reply.stop).unwrap();
        writeln!(read, "{:?}\n{}", reply.text(), calls(&reply).join("\n")).unwrap();
    }
    insta::assert_snapshot!(read);
}
