//! rmcp drops a program's message that holds half a character, and the call then waits in vain. So what a program
//! writes is cleaned on its way to rmcp.

use std::io;
use std::os::fd::OwnedFd;

use rmcp::transport::child_process::process_wrap::tokio::{CommandWrap, CommandWrapper};
use synapse_base::json;
use synapse_base::limits::TOOL_REPLY_BYTES;
use synapse_tasks::detach;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::unix::pipe;
use tokio::process::{Child, ChildStdout, Command};

#[derive(Debug)]
pub(super) struct CleanedOutput;

impl CommandWrapper for CleanedOutput {
    fn post_spawn(&mut self, _: &mut Command, child: &mut Child, _: &CommandWrap) -> io::Result<()> {
        let (reader, writer) = io::pipe()?;
        let writer = pipe::Sender::from_owned_fd(writer.into())?;
        let cleaned = ChildStdout::from_std(OwnedFd::from(reader).into())?;
        if let Some(output) = child.stdout.replace(cleaned) {
            // An error closes the pipe, which is how rmcp learns of it.
            detach(async move { _ = copy_lines(output, writer).await });
        }
        Ok(())
    }
}

/// Ends when either side does. A line past the limit goes on in pieces, for rmcp to refuse.
async fn copy_lines(output: ChildStdout, mut cleaned: pipe::Sender) -> io::Result<()> {
    let mut output = BufReader::new(output);
    loop {
        let mut line = Vec::new();
        if (&mut output).take(TOOL_REPLY_BYTES as u64).read_until(b'\n', &mut line).await? == 0 {
            return Ok(());
        }
        cleaned.write_all(&json::without_half_characters(&line)).await?;
    }
}
