//! The network between one node and the database.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;

pub struct Wire {
    pub port: u16,
    /// What befalls the connections that are open: they go silent for so long, and are then closed.
    breaks: watch::Sender<Duration>,
    commits_to_cut: Arc<AtomicU32>,
}

impl Wire {
    pub async fn to(database: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let wire = Self {
            port: listener.local_addr().unwrap().port(),
            breaks: watch::Sender::default(),
            commits_to_cut: Arc::default(),
        };
        let breaks = wire.breaks.clone();
        let commits_to_cut = wire.commits_to_cut.clone();
        tokio::spawn(async move {
            while let Ok((node, _)) = listener.accept().await {
                tokio::spawn(carry(node, database, breaks.subscribe(), commits_to_cut.clone()));
            }
        });
        wire
    }

    pub fn cut_after(&self, silence: Duration) {
        self.breaks.send_replace(silence);
    }

    /// So many commits reach the database, and their answers do not come back.
    pub fn lose_answers_to_commits(&self, count: u32) {
        self.commits_to_cut.store(count, Relaxed);
    }
}

async fn carry(
    mut node: TcpStream,
    database: u16,
    mut breaks: watch::Receiver<Duration>,
    commits_to_cut: Arc<AtomicU32>,
) -> std::io::Result<()> {
    let mut database = TcpStream::connect(("127.0.0.1", database)).await?;
    node.set_nodelay(true).and(database.set_nodelay(true))?;
    let mut asked = vec![0; 16_384];
    let mut answered = vec![0; 16_384];
    let mut is_cut_off = false;
    loop {
        tokio::select! {
            read = node.read(&mut asked) => {
                let bytes = &asked[..read?];
                if bytes.is_empty() {
                    return Ok(());
                }
                is_cut_off |= bytes.ends_with(b"COMMIT\0") && commits_to_cut.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)).is_ok();
                database.write_all(bytes).await?;
            }
            read = database.read(&mut answered) => match read? {
                length if length == 0 || is_cut_off => return Ok(()),
                length => node.write_all(&answered[..length]).await?,
            },
            _ = breaks.changed() => {
                let silence = *breaks.borrow();
                tokio::time::sleep(silence).await;
                return Ok(());
            }
        }
    }
}
