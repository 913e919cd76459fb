//! A site on loopback, with a thread for each connection. So it may sleep before it answers.

use std::sync::Arc;

use anyhow::Result;

use super::connection::{Connection, Message, json_message};

pub enum Reply {
    Json(String),
    /// It asks for a wait of one second.
    TooManyRequests,
    BadGateway,
}

impl Reply {
    fn to_message(&self) -> String {
        match self {
            Self::Json(body) => json_message("HTTP/1.1 200 OK", "", body),
            Self::TooManyRequests => json_message("HTTP/1.1 429 Too Many Requests", "retry-after: 1\r\n", "{}"),
            Self::BadGateway => json_message("HTTP/1.1 502 Bad Gateway", "", "{}"),
        }
    }
}

/// Returns the site's URL. It serves until the benchmark ends.
pub fn start(answer: impl Fn(Message) -> Reply + Send + Sync + 'static) -> Result<String> {
    let socket = tokio::net::TcpSocket::new_v4()?;
    socket.bind("127.0.0.1:0".parse()?)?;
    // Hundreds of connections come at once, and one that finds the queue full loses a second.
    let listener = socket.listen(4096)?.into_std()?;
    listener.set_nonblocking(false)?;
    let url = format!("http://{}", listener.local_addr()?);
    let answer = Arc::new(answer);
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let answer = answer.clone();
            std::thread::spawn(move || serve(Connection::over(stream)?, &*answer));
        }
    });
    Ok(url)
}

/// It ends with an error when the server closes the connection.
fn serve(mut connection: Connection, answer: &dyn Fn(Message) -> Reply) -> Result<()> {
    loop {
        let request = connection.receive()?;
        connection.send(&answer(request).to_message())?;
    }
}
