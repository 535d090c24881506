//! An HTTP server on loopback, whose answers a test decides.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex};
use std::thread;

/// A running server. It listens until the test process ends.
pub struct Server {
    /// Such as `http://127.0.0.1:41234`, with no slash at the end.
    pub url: String,
    state: Arc<State>,
}

struct State {
    answer: Box<dyn Fn(&Request) -> Response + Send + Sync>,
    log: Mutex<Log>,
}

#[derive(Default)]
struct Log {
    requests: Vec<Request>,
    bytes_sent: usize,
    connections: usize,
}

impl Server {
    /// Starts a server on a free port, which calls `answer` for one request at a time.
    pub fn start(answer: impl Fn(&Request) -> Response + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let state = Arc::new(State {
            answer: Box::new(answer),
            log: Mutex::default(),
        });
        let shared = Arc::clone(&state);
        thread::spawn(move || accept_connections(&listener, &shared));
        Self { url, state }
    }

    /// Every request so far, in the order of arrival.
    pub fn requests(&self) -> Vec<Request> {
        self.state.log.lock().unwrap().requests.clone()
    }

    /// The bytes of all bodies so far.
    pub fn bytes_sent(&self) -> usize {
        self.state.log.lock().unwrap().bytes_sent
    }

    /// How many connections have been opened so far.
    #[cfg(feature = "buckets")]
    pub fn connections(&self) -> usize {
        self.state.log.lock().unwrap().connections
    }
}

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    /// The path and the query.
    pub target: String,
    /// How many requests this server had before it.
    pub index: usize,
    headers: HashMap<String, String>,
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(&name.to_lowercase()).map(String::as_str)
    }

    /// The bytes that `Range` asks for, in a file of `size` bytes.
    fn range(&self, size: usize) -> Option<RangeInclusive<usize>> {
        let range = self.header("Range")?.strip_prefix("bytes=")?;
        let (first, last) = range.split_once('-')?;
        let first: usize = first.parse().unwrap();
        let last: usize = last.parse().unwrap();
        Some(first..=last.min(size - 1))
    }
}

pub struct Response {
    status: u16,
    headers: Vec<(&'static str, String)>,
    body: Vec<u8>,
    delivery: Delivery,
}

/// How much of a body arrives. `Content-Length` always promises all of it.
#[derive(Clone, Copy)]
enum Delivery {
    Complete,
    DroppedAfter(usize),
    StalledAfter(usize),
}

impl Response {
    /// A response with no body.
    pub fn status(status: u16) -> Self {
        Self {
            status,
            headers: Vec::new(),
            body: Vec::new(),
            delivery: Delivery::Complete,
        }
    }

    /// All of `content`, whatever was asked for.
    pub fn whole(content: &[u8]) -> Self {
        Self::status(200).with_body(content)
    }

    /// The part of `content` that was asked for, as a sound server sends it.
    pub fn ranged(request: &Request, content: &[u8]) -> Self {
        let size = content.len();
        let Some(range) = request.range(size) else {
            return Self::whole(content);
        };
        let content_range = format!("bytes {}-{}/{size}", range.start(), range.end());
        let partial = Self {
            body: content[range].to_vec(),
            ..Self::status(206)
        };
        partial
            .with_header("Content-Range", &content_range)
            .with_header("ETag", "\"one\"")
    }

    /// Replaces the body.
    pub fn with_body(mut self, body: &[u8]) -> Self {
        self.body = body.to_vec();
        self
    }

    /// Adds a header, or replaces the one of that name.
    pub fn with_header(mut self, name: &'static str, value: &str) -> Self {
        self.headers.retain(|(existing, _)| *existing != name);
        self.headers.push((name, value.to_owned()));
        self
    }

    /// Sends half of the body, and then closes the connection.
    pub fn dropped_halfway(mut self) -> Self {
        self.delivery = Delivery::DroppedAfter(self.body.len() / 2);
        self
    }

    /// Sends this many bytes of the body, and then nothing until the client gives up.
    pub fn stalled_after(mut self, bytes: usize) -> Self {
        self.delivery = Delivery::StalledAfter(bytes);
        self
    }

    /// The status line and the headers.
    fn head(&self) -> String {
        let mut head = format!("HTTP/1.1 {} X\r\n", self.status);
        head += &format!("Content-Length: {}\r\n", self.body.len());
        for (name, value) in &self.headers {
            head += &format!("{name}: {value}\r\n");
        }
        head + "\r\n"
    }

    /// The part of the body that is sent in answer to `request`.
    fn body_for(&self, request: &Request) -> &[u8] {
        if request.method == "HEAD" {
            return &[];
        }
        match self.delivery {
            Delivery::Complete => &self.body,
            Delivery::DroppedAfter(bytes) | Delivery::StalledAfter(bytes) => &self.body[..bytes],
        }
    }
}

fn accept_connections(listener: &TcpListener, state: &Arc<State>) {
    for stream in listener.incoming().flatten() {
        state.log.lock().unwrap().connections += 1;
        let state = Arc::clone(state);
        // A client may hang up at any time, so an error only ends its connection.
        thread::spawn(move || serve_connection(&stream, &state));
    }
}

fn serve_connection(mut stream: &TcpStream, state: &State) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let mut lines = BufReader::new(stream).lines().map_while(Result::ok);
    while let Some(mut request) = read_request(&mut lines) {
        let response = answer_and_log(&mut request, state);
        stream.write_all(response.head().as_bytes())?;
        stream.write_all(response.body_for(&request))?;
        match response.delivery {
            Delivery::Complete => {}
            Delivery::DroppedAfter(_) => break,
            Delivery::StalledAfter(_) => {
                // The client is still waiting for the body, so this read ends when it hangs up.
                lines.next();
                break;
            }
        }
    }
    Ok(())
}

/// The next request, or `None` once the client has hung up. It has no index until it is logged.
fn read_request(lines: &mut impl Iterator<Item = String>) -> Option<Request> {
    let request_line = lines.next()?;
    let mut words = request_line.split(' ');
    let method = words.next()?.to_owned();
    let target = words.next()?.to_owned();

    let mut headers = HashMap::new();
    for line in lines {
        let Some((name, value)) = line.split_once(": ") else {
            break;
        };
        headers.insert(name.to_lowercase(), value.to_owned());
    }
    Some(Request {
        method,
        target,
        index: 0,
        headers,
    })
}

/// Holds the log throughout, so that no two requests get the same index. The response is logged
/// before it is sent, so the log is complete by the time that the client exits.
fn answer_and_log(request: &mut Request, state: &State) -> Response {
    let mut log = state.log.lock().unwrap();
    request.index = log.requests.len();
    let response = (state.answer)(request);
    log.bytes_sent += response.body_for(request).len();
    log.requests.push(request.clone());
    response
}
