//! reqsign's I/O: the files, programs and servers from which it gets credentials.

use std::io::{self, Read};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};
use std::{fmt, fs, thread};

use bytes::Bytes;
use reqsign_core::{CommandExecute, CommandOutput, Error, FileRead, HttpSend, Result};
use ureq::AsSendBody;
use ureq::http::{Method, Request, Response};
use url::{Host, Url};

use crate::store::remote::client::{Client, TIMEOUT};
use crate::store::remote::fault::Fault;

/// The most that is read of a file, of a program's output or of a reply.
const MAX_LEN: u64 = 4 << 20;

/// Off its cloud, a metadata service's address may swallow packets. A user without credentials waits
/// this long for each checkpoint.
const METADATA_TIMEOUT: Duration = Duration::from_secs(2);

/// Long enough for a program that waits for the user to confirm a login.
const PROGRAM_TIMEOUT: Duration = Duration::from_secs(120);
const POLL_INTERVAL: Duration = Duration::from_millis(10);

const GOOGLE_METADATA_HOST: &str = "metadata.google.internal";

#[derive(Clone)]
pub(super) struct BlockingIo {
    client: Arc<Client>,
}

impl BlockingIo {
    pub fn new(client: &Arc<Client>) -> Self {
        Self {
            client: client.clone(),
        }
    }

    fn exchange(
        &self,
        request: Request<impl AsSendBody>,
        url: &Url,
    ) -> std::result::Result<Response<Bytes>, Fault> {
        // A proxy would ask its own machine's service, and would see the credentials.
        let response = if is_metadata_service(url) {
            self.client.exchange(request, None, METADATA_TIMEOUT)?
        } else {
            let proxy = self.client.proxies.for_url(url)?;
            self.client.exchange(request, proxy, TIMEOUT)?
        };
        let (parts, body) = response.into_parts();
        let body = body.into_with_config().limit(MAX_LEN).read_to_vec()?;
        Ok(Response::from_parts(parts, body.into()))
    }
}

impl HttpSend for BlockingIo {
    async fn http_send(&self, request: Request<Bytes>) -> Result<Response<Bytes>> {
        let url = Url::parse(&request.uri().to_string())
            .map_err(|_| Error::config_invalid("not a URL"))?;
        let (parts, body) = request.into_parts();
        // Any body, even an empty one, would give a `GET` a length.
        let outcome = match parts.method {
            Method::GET => self.exchange(Request::from_parts(parts, ()), &url),
            _ => self.exchange(Request::from_parts(parts, &body[..]), &url),
        };
        outcome.map_err(|fault| {
            let is_transient = matches!(fault, Fault::Transient { .. });
            Error::unexpected("the request failed").set_retryable(is_transient)
        })
    }
}

impl FileRead for BlockingIo {
    async fn file_read(&self, path: &str) -> Result<Vec<u8>> {
        Ok(read_limited(fs::File::open(path)?)?)
    }
}

impl CommandExecute for BlockingIo {
    async fn command_execute(&self, program: &str, args: &[&str]) -> Result<CommandOutput> {
        // On Windows `az` is a script, which is not found by its bare name.
        let program = match program {
            "az" if cfg!(windows) => "az.cmd",
            _ => program,
        };
        let mut child = Command::new(program)
            .args(args)
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()?;
        let deadline = Instant::now() + PROGRAM_TIMEOUT;
        let stdout = read_output(&mut child, deadline);
        let status = wait_or_kill(child, deadline)?;
        Ok(CommandOutput {
            status: status.code().unwrap_or(-1),
            stdout: stdout?,
            stderr: Vec::new(),
        })
    }
}

impl fmt::Debug for BlockingIo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BlockingIo").finish_non_exhaustive()
    }
}

/// Whether `url` is where a cloud serves an instance's or a container's credentials.
fn is_metadata_service(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == GOOGLE_METADATA_HOST,
        Some(Host::Ipv4(address)) => address.is_link_local(),
        // AWS serves them within `fd00:ec2::/32`.
        Some(Host::Ipv6(address)) => matches!(address.segments(), [0xfd00, 0xec2, ..]),
        None => false,
    }
}

/// Reads on a thread of its own, since a read cannot be given a time limit.
fn read_output(child: &mut Child, deadline: Instant) -> io::Result<Vec<u8>> {
    let stdout = child.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?;
    let (sender, receiver) = mpsc::channel();
    thread::Builder::new().spawn(move || sender.send(read_limited(stdout)))?;
    let time_left = deadline.saturating_duration_since(Instant::now());
    receiver.recv_timeout(time_left).map_err(io::Error::other)?
}

fn wait_or_kill(mut child: Child, deadline: Instant) -> io::Result<ExitStatus> {
    while Instant::now() < deadline {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        thread::sleep(POLL_INTERVAL);
    }
    child.kill()?;
    child.wait()
}

fn read_limited(source: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(MAX_LEN).read_to_end(&mut bytes)?;
    Ok(bytes)
}
