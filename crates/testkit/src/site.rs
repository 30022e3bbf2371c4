//! A web server on loopback that is not a model: pages to fetch, or an MCP endpoint.

use std::io::{BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use crate::http::{self, Incoming};

/// What a [`Site`] answers.
pub struct Page {
    status: u16,
    content_type: String,
    headers: Vec<(String, String)>,
    body: Vec<u8>,
}

impl Page {
    /// Any response.
    pub fn new(status: u16, content_type: &str, body: impl Into<Vec<u8>>) -> Page {
        Page { status, content_type: content_type.into(), headers: Vec::new(), body: body.into() }
    }

    /// A redirect that keeps the method.
    pub fn redirect(to: &str) -> Page {
        Page::new(307, "text/plain", "").header("location", to)
    }

    /// Adds a header.
    pub fn header(mut self, name: &str, value: &str) -> Page {
        self.headers.push((name.into(), value.into()));
        self
    }
}

/// Serves until the test's process ends.
pub struct Site {
    url: String,
    visits: Arc<Mutex<Vec<Arc<Incoming>>>>,
}

impl Site {
    /// Answers each request with what `answer` makes of it.
    pub fn start(answer: impl Fn(&Incoming) -> Page + Send + Sync + 'static) -> Site {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let (answer, visits) = (Arc::new(answer), Arc::<Mutex<Vec<_>>>::default());
        let site = Site { url, visits: Arc::clone(&visits) };
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (answer, visits) = (Arc::clone(&answer), Arc::clone(&visits));
                std::thread::spawn(move || {
                    let mut stream = BufReader::new(stream);
                    while let Some(request) = http::read(&mut stream).map(Arc::new) {
                        visits.lock().unwrap().push(Arc::clone(&request));
                        let Page { status, content_type, headers, body } = answer(&request);
                        let mut response = http::head(status, &content_type, &headers);
                        response
                            .extend(body.chunks(1 << 16).chain([&[][..]]).flat_map(http::chunk));
                        let _client_left = stream.get_mut().write_all(&response);
                    }
                });
            }
        });
        site
    }

    /// The URL of `path`, which starts with `/`.
    pub fn url(&self, path: &str) -> String {
        format!("{}{path}", self.url)
    }

    /// Every request so far.
    pub fn visits(&self) -> Vec<Arc<Incoming>> {
        self.visits.lock().unwrap().clone()
    }
}
