//! Measures what a request costs at the end of a long session, beside only sending its bytes.
//!
//! `cargo run --release -p trench-model --example request_cost`

use std::error::Error;
use std::io::Write;
use std::net::TcpStream;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use trench_model::{
    Catalog, Connection, Message, Request, ToolCalls, ToolResult, ToolSpec, connect,
};
use trench_testkit::{Server, Turn, Wire, json};

const STEPS: usize = 2000;
const RUNS: usize = 51;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let start = Instant::now();
    let catalog = Catalog::builtin();
    println!("Reading the catalog: {:.2?}\n", start.elapsed());
    println!("| Wire | Request | Built and sent | Only sent |\n|---|---|---|---|");
    for wire in Wire::ALL {
        let (sender, arrivals) = mpsc::channel();
        let server = Server::with(move |request| {
            let _ = sender.send(Instant::now());
            Turn::call("read_file", json!({"path": format!("src/file_{}.rs", request.index)}))
        });
        let server = server.unchecked();
        let tool_calls = if wire == Wire::Text { ToolCalls::Text } else { ToolCalls::Native };
        let (model, base_url) = (wire.model().into(), Some(server.base_url(wire)));
        let provider =
            connect(&catalog, Connection { model, base_url, tool_calls, ..Connection::default() })?;
        let schema = serde_json::value::to_raw_value(&json!({"type": "object"}))?;
        let tools = [ToolSpec { name: "read_file".into(), description: "Reads.".into(), schema }];
        let mut messages = vec![Message::User("Go.".into())];
        let request = Request {
            system: "Be good.",
            tools: &tools,
            messages: &[],
            cache_key: "s",
            room: 9999,
        };
        for _ in 0..STEPS {
            let reply = provider.reply(request, &mut drop).await?;
            let call_id = reply.calls().map(|call| call.id.clone()).collect();
            let content = "    let answer = compute(\"first\", second) + 1;\n".repeat(10).into();
            messages.push(Message::Assistant(reply));
            messages.push(Message::Tool(ToolResult { call_id, content, is_error: false }));
        }
        arrivals.try_iter().for_each(drop);

        let mut built = Vec::new();
        for _ in 0..RUNS {
            let start = Instant::now();
            provider.reply(Request { messages: &messages, ..request }, &mut drop).await?;
            built.push(arrivals.recv()? - start);
        }
        let bytes = server.timings()[STEPS].bytes;
        let plain = format!(
            "POST /messages HTTP/1.1\r\ncontent-length: {bytes}\r\n\r\n{}",
            " ".repeat(bytes)
        );
        let mut socket = TcpStream::connect(server.url().trim_start_matches("http://"))?;
        socket.set_nodelay(true)?;
        let mut sent = Vec::new();
        for _ in 0..RUNS {
            std::thread::sleep(Duration::from_millis(2));
            let start = Instant::now();
            socket.write_all(plain.as_bytes())?;
            sent.push(arrivals.recv()? - start);
        }
        println!(
            "| {wire:?} | {} KB | {:.2?} | {:.2?} |",
            bytes / 1000,
            median(built),
            median(sent)
        );
    }
    Ok(())
}

fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}
