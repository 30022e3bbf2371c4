//! The scripted server: a thread for each connection, on a loopback port of its own.

use std::collections::HashMap;
use std::io::{self, BufReader, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::http::{self, Incoming};
use crate::turn::{Block, Fault, Instead, Usage};
use crate::wire::{Answer, Events, Format, write_calls_as_text};
use crate::{Request, Turn, Wire};

/// A model server that answers from a script, in whichever wire format it is asked.
///
/// A request that the real service would refuse gets that refusal and takes no turn.
pub struct Server {
    address: SocketAddr,
    shared: Arc<Shared>,
}

/// When one request came and went.
#[derive(Clone, Copy, Debug)]
pub struct Timing {
    /// When its last byte was read.
    pub received: Instant,
    /// When its answer was ready to be written.
    pub answered: Instant,
    /// The size of its body.
    pub bytes: usize,
}

type Script = Box<dyn FnMut(&Request) -> Turn + Send>;

struct Shared {
    script: Mutex<Script>,
    state: Mutex<State>,
    arrived: Condvar,
}

#[derive(Default)]
struct State {
    requests: Vec<Arc<Request>>,
    timings: Vec<Timing>,
    pages: HashMap<String, Value>,
    connections: usize,
    window: Option<u64>,
    splitter: Option<fastrand::Rng>,
    unchecked: bool,
    stopped: bool,
}

impl Server {
    /// Answers with each turn in order, and then with an error that says that the script ran out.
    pub fn start(turns: impl IntoIterator<Item = Turn>) -> Server {
        let mut turns = turns.into_iter().collect::<Vec<_>>().into_iter();
        let ran_out = || Turn::error(400, "invalid_request_error", "the script has no more turns");
        Server::with(move |_| turns.next().unwrap_or_else(ran_out))
    }

    /// Answers with whatever `script` makes of each request.
    pub fn with(script: impl FnMut(&Request) -> Turn + Send + 'static) -> Server {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let script = Mutex::new(Box::new(script) as Script);
        let shared = Arc::new(Shared { script, state: Mutex::default(), arrived: Condvar::new() });
        let server = Server { address: listener.local_addr().unwrap(), shared: shared.clone() };
        thread::spawn(move || {
            for stream in listener.incoming().flatten().take_while(|_| !shared.state().stopped) {
                shared.state().connections += 1;
                let shared = shared.clone();
                thread::spawn(move || shared.converse(stream));
            }
        });
        server
    }

    /// Refuses prompts above `tokens`, at four bytes a token, in each vendor's words.
    pub fn window(self, tokens: u64) -> Server {
        self.shared.state().window = Some(tokens);
        self
    }

    /// Splits every stream at arbitrary bytes, inside characters too.
    pub fn split_events(self, seed: u64) -> Server {
        self.shared.state().splitter = Some(fastrand::Rng::with_seed(seed));
        self
    }

    /// Answers any request for `path`, such as `/v1/models`, with `body`. It takes no turn.
    pub fn page(self, path: &str, body: Value) -> Server {
        self.shared.state().pages.insert(path.into(), body);
        self
    }

    /// For benchmarks: parses, checks and keeps nothing but timings.
    pub fn unchecked(self) -> Server {
        self.shared.state().unchecked = true;
        self
    }

    /// `http://127.0.0.1:PORT`.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// The base URL as `wire`'s clients expect it.
    pub fn base_url(&self, wire: Wire) -> String {
        self.url() + if wire == Wire::Messages { "" } else { "/v1" }
    }

    /// Every request so far, refused ones too.
    pub fn requests(&self) -> Vec<Arc<Request>> {
        self.shared.state().requests.clone()
    }

    /// Request number `index`, from 0. Waits for it to arrive.
    #[track_caller]
    pub fn request(&self, index: usize) -> Arc<Request> {
        let missing = |state: &mut State| state.requests.len() <= index;
        let patience = Duration::from_secs(30);
        let waited = self.shared.arrived.wait_timeout_while(self.shared.state(), patience, missing);
        let requests = waited.unwrap().0.requests.clone();
        assert!(index < requests.len(), "no request {index}: only {} came", requests.len());
        requests[index].clone()
    }

    /// The times of every request so far.
    pub fn timings(&self) -> Vec<Timing> {
        self.shared.state().timings.clone()
    }

    /// How many connections clients have opened.
    pub fn connections(&self) -> usize {
        self.shared.state().connections
    }

    /// Panics if the real service would have refused a request.
    #[track_caller]
    pub fn assert_valid(&self) {
        for request in self.requests() {
            assert_eq!(request.refusal(), None, "request {}: {}", request.index, request.body());
        }
    }

    /// Panics unless every request is valid and extends the one before it.
    #[track_caller]
    pub fn assert_valid_and_extending(&self) {
        self.assert_valid();
        for pair in self.requests().windows(2) {
            let (before, now) = (pair[0].body(), pair[1].body());
            assert!(
                pair[1].extends(&pair[0]),
                "request {} edits its prefix:\n{before}\n{now}",
                pair[1].index
            );
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.shared.state().stopped = true;
        // Wakes the thread that accepts connections.
        let _ = TcpStream::connect(self.address);
    }
}

impl Shared {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Serves one connection. An error closes it, which is also how a script cuts it.
    fn converse(&self, mut stream: TcpStream) -> io::Result<()> {
        stream.set_nodelay(true)?;
        let mut reader = BufReader::new(stream.try_clone()?);
        while let Some(incoming) = http::read(&mut reader) {
            match Format::at(&incoming.path).filter(|_| incoming.method == "POST") {
                Some(format) => self.answer(format, incoming, &mut stream)?,
                None => match self.state().pages.get(&incoming.path) {
                    Some(page) => http::send_json(&mut stream, 200, &[], page)?,
                    None => http::send_json(&mut stream, 404, &[], &json!({"error": "not found"}))?,
                },
            }
        }
        Ok(())
    }

    fn answer(&self, format: Format, incoming: Incoming, stream: &mut TcpStream) -> io::Result<()> {
        let (request, estimate) = self.record(format, incoming);
        let estimate = match estimate {
            Ok(usage) => usage,
            Err(refusal) => return http::send_json(stream, 400, &[], &refusal),
        };
        let mut turn = (self.script.lock().unwrap())(&request);
        thread::sleep(turn.delay);
        let (status, events) = match turn.instead.take() {
            None => (200, events(&request, &mut turn, estimate)),
            Some(Instead::Raw { status, body }) => (status, vec![body]),
            Some(Instead::HangUp) => return Err(io::ErrorKind::ConnectionAborted.into()),
            Some(Instead::Error { status, code, message }) => {
                return http::send_json(
                    stream,
                    status,
                    &turn.headers,
                    &format.error(&code, &message),
                );
            }
        };
        let mut out = http::head(status, "text/event-stream", &turn.headers);
        for piece in self.split(events) {
            out.extend(http::chunk(&piece));
            if !turn.pace.is_zero() {
                stream.write_all(&std::mem::take(&mut out))?;
                thread::sleep(turn.pace);
            }
        }
        if matches!(turn.fault, None | Some(Fault::Overload)) {
            out.extend(http::chunk(b""));
        }
        self.state().timings[request.index].answered = Instant::now();
        stream.write_all(&out)?;
        match turn.fault {
            None | Some(Fault::Overload) => return Ok(()),
            Some(Fault::Cut) => {}
            Some(Fault::Stall) => drop(io::copy(stream, &mut io::sink())),
            Some(Fault::Pings) => loop {
                stream.write_all(&http::chunk(format.ping_event().as_bytes()))?;
                thread::sleep(Duration::from_millis(20));
            },
        }
        Err(io::ErrorKind::ConnectionAborted.into())
    }

    /// Notes a request, and says what it uses or why it is refused.
    fn record(&self, format: Format, incoming: Incoming) -> (Arc<Request>, Result<Usage, Value>) {
        let (received, bytes) = (Instant::now(), incoming.body.len());
        let mut state = self.state();
        let index = state.timings.len();
        state.timings.push(Timing { received, answered: received, bytes });
        let request = Arc::new(Request { index, incoming, format, parsed: OnceLock::new() });
        if state.unchecked {
            return (request, Ok(Usage { prompt: bytes as u64 / 4, ..Usage::default() }));
        }
        let parsed = request.parsed();
        let shared_units = state.requests.last().map_or(0, |previous| {
            parsed.units.iter().zip(&previous.parsed().units).take_while(|(a, b)| a == b).count()
        });
        let (prompt, cached) = (parsed.tokens(parsed.units.len()), parsed.tokens(shared_units));
        let verdict = match (&parsed.refusal, state.window) {
            (Some(refusal), _) => Err(format.error("invalid_request_error", refusal)),
            (None, Some(window)) if prompt > window => Err(format.overflow(prompt, window)),
            _ => Ok(Usage { prompt, cached, output: 0 }),
        };
        state.requests.push(request.clone());
        self.arrived.notify_all();
        (request, verdict)
    }

    /// Each piece becomes an HTTP chunk, which a client sees alone however the packets fall.
    fn split(&self, mut events: Vec<Vec<u8>>) -> Vec<Vec<u8>> {
        events.retain(|event| !event.is_empty());
        let mut state = self.state();
        let Some(rng) = &mut state.splitter else { return events };
        let all = events.concat();
        let (mut pieces, mut rest) = (Vec::new(), all.as_slice());
        while !rest.is_empty() {
            let size = if rng.bool() { 1 } else { rng.usize(1..40) };
            let (piece, after) = rest.split_at(size.min(rest.len()));
            pieces.push(piece.to_vec());
            rest = after;
        }
        pieces
    }
}

fn events(request: &Request, turn: &mut Turn, mut estimate: Usage) -> Vec<Vec<u8>> {
    write_calls_as_text(request, &mut turn.blocks);
    for (at, block) in turn.blocks.iter_mut().enumerate() {
        if let Block::Call { id, .. } = block
            && id.is_empty()
        {
            *id = format!("call_{}_{at}", request.index);
        }
        let (Block::Text(text) | Block::Reasoning(text) | Block::Call { arguments: text, .. }) =
            block;
        estimate.output += text.len().div_ceil(4) as u64;
    }
    let usage = turn.usage.unwrap_or(estimate);
    let answer = Answer { request, blocks: &turn.blocks, finish: turn.finish, usage };
    let Events { mut content, ending } = request.format.events(&answer);
    match turn.fault {
        None => content.extend(ending),
        Some(Fault::Overload) => content.push(request.format.overload_event()),
        Some(_) => {}
    }
    content.into_iter().map(String::into_bytes).collect()
}
