//! As little of HTTP/1.1 as the clients and the sites need. They share the cores with the server, so they must be cheap,
//! also in a debug build.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use anyhow::{Context, Result, ensure};

pub struct Connection(BufReader<TcpStream>);

/// A request or a reply.
pub struct Message {
    pub first_line: String,
    pub body: String,
}

impl Connection {
    pub fn to(url: &str) -> Result<Self> {
        Self::over(TcpStream::connect(url.trim_start_matches("http://"))?)
    }

    pub fn over(stream: TcpStream) -> Result<Self> {
        stream.set_nodelay(true)?;
        Ok(Self(BufReader::new(stream)))
    }

    pub fn send(&mut self, message: &str) -> Result<()> {
        Ok(self.0.get_mut().write_all(message.as_bytes())?)
    }

    pub fn receive(&mut self) -> Result<Message> {
        let mut first_line = String::new();
        self.0.read_line(&mut first_line)?;
        let mut length = None;
        let mut header = String::new();
        while header != "\r\n" {
            header.clear();
            ensure!(self.0.read_line(&mut header)? > 0, "the connection was closed");
            // The server writes the names of headers in lower case.
            if let Some(number) = header.strip_prefix("content-length: ") {
                length = Some(number.trim_end().parse()?);
            }
        }
        let mut body = vec![0; length.with_context(|| format!("no length came with {first_line}"))?];
        self.0.read_exact(&mut body)?;
        Ok(Message { first_line, body: String::from_utf8(body)? })
    }

    /// Returns the reply's body, if its status says that all went well.
    pub fn ask(&mut self, request: &str) -> Result<String> {
        self.send(request)?;
        let Message { first_line, body } = self.receive()?;
        ensure!(first_line.starts_with("HTTP/1.1 2"), "a request got {first_line}{body}");
        Ok(body)
    }
}

/// Each of `headers` ends with its line break.
pub fn json_message(first_line: &str, headers: &str, body: &str) -> String {
    format!("{first_line}\r\n{headers}content-type: application/json\r\ncontent-length: {}\r\n\r\n{body}", body.len())
}

pub fn post(path: &str, headers: &str, body: &str) -> String {
    json_message(&format!("POST {path} HTTP/1.1"), &format!("host: 127.0.0.1\r\n{headers}"), body)
}
