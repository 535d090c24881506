//! An HTTP server on loopback, whose answers a test decides.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

#[derive(Clone)]
pub struct Request {
    pub method: String,
    pub target: String,
    pub headers: HashMap<String, String>,
    /// How many came before it.
    pub number: usize,
}

#[derive(Default)]
pub struct Response {
    pub status: u16,
    pub headers: Vec<(&'static str, String)>,
    pub body: Vec<u8>,
    /// Send only this much of the body, then close.
    pub cut: Option<usize>,
    /// Before closing, wait until the client does.
    pub stall: bool,
}

impl Response {
    pub fn status(status: u16) -> Self {
        Self {
            status,
            ..Self::default()
        }
    }

    pub fn with(mut self, name: &'static str, value: impl ToString) -> Self {
        self.headers.retain(|(held, _)| *held != name);
        self.headers.push((name, value.to_string()));
        self
    }

    /// The part of `content` that was asked for.
    pub fn ranged(request: &Request, content: &[u8]) -> Self {
        let Some((first, last)) = request
            .headers
            .get("range")
            .and_then(|range| range.strip_prefix("bytes=")?.split_once('-'))
        else {
            return Self {
                body: content.to_vec(),
                ..Self::status(200)
            };
        };
        let (first, last): (usize, usize) = (
            first.parse().unwrap(),
            last.parse::<usize>().unwrap().min(content.len() - 1),
        );
        let response = Self {
            body: content[first..=last].to_vec(),
            ..Self::status(206)
        };
        response
            .with(
                "Content-Range",
                format!("bytes {first}-{last}/{}", content.len()),
            )
            .with("ETag", "\"one\"")
    }
}

type Log = Mutex<Vec<(Request, usize)>>;

pub struct Server {
    pub url: String,
    log: Arc<Log>,
}

impl Server {
    pub fn start(answer: impl Fn(&Request) -> Response + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            log: Arc::default(),
        };
        let shared = Arc::new((answer, server.log.clone()));
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let shared = shared.clone();
                std::thread::spawn(move || serve(&stream, &shared.0, &shared.1));
            }
        });
        server
    }

    pub fn requests(&self) -> Vec<Request> {
        self.log
            .lock()
            .unwrap()
            .iter()
            .map(|(request, _)| request.clone())
            .collect()
    }

    pub fn bytes_sent(&self) -> usize {
        self.log.lock().unwrap().iter().map(|(_, sent)| sent).sum()
    }
}

fn serve(mut stream: &TcpStream, answer: &impl Fn(&Request) -> Response, log: &Log) -> Option<()> {
    stream.set_nodelay(true).ok()?;
    let mut lines = BufReader::new(stream).lines().map_while(Result::ok);
    loop {
        let start: Vec<String> = lines.next()?.split(' ').map(String::from).collect();
        let header = |line: String| {
            line.split_once(": ")
                .map(|(name, value)| (name.to_lowercase(), value.to_owned()))
        };
        let headers = lines.by_ref().map_while(header).collect();
        let (response, sent) = {
            let mut log = log.lock().unwrap();
            let request = Request {
                method: start[0].clone(),
                target: start[1].clone(),
                headers,
                number: log.len(),
            };
            let response = answer(&request);
            let sent = if request.method == "HEAD" {
                0
            } else {
                response.cut.unwrap_or(response.body.len())
            };
            log.push((request, sent));
            (response, sent)
        };
        let headers: String = response
            .headers
            .iter()
            .map(|(name, value)| format!("{name}: {value}\r\n"))
            .collect();
        let head = format!(
            "HTTP/1.1 {} X\r\nContent-Length: {}\r\n{headers}\r\n",
            response.status,
            response.body.len()
        );
        stream
            .write_all(head.as_bytes())
            .and_then(|()| stream.write_all(&response.body[..sent]))
            .ok()?;
        if response.stall {
            lines.next();
        }
        response.cut.is_none().then_some(())?;
    }
}
