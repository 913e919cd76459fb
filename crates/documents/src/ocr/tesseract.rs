//! Finds and runs the program.

use std::env;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use serde::{Deserialize, Serialize};

use super::Obstacle;
use crate::writer::one_line;

/// Each language makes every page slower, so with more than this installed, only English is used.
const MOST_LANGUAGES: usize = 8;
/// This is used by a server that was started with no `PATH`.
const USUAL_PATH: &str = "/usr/local/bin:/usr/bin:/opt/homebrew/bin";

/// Where the program is. A reader's process has no environment, so its parent finds this out for it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Tesseract {
    program: PathBuf,
    /// The folder of its models, if not its own.
    models: Option<PathBuf>,
}

impl Tesseract {
    /// Looks on the `PATH`.
    pub fn find() -> Option<Self> {
        let name = format!("tesseract{}", env::consts::EXE_SUFFIX);
        let path = env::var_os("PATH").unwrap_or_else(|| USUAL_PATH.into());
        let folders = env::split_paths(&path).filter(|folder| folder.is_absolute() && folder.to_str().is_some());
        let program = folders.map(|folder| folder.join(&name)).find(|program| program.is_file())?;
        Some(Self { program, models: env::var("TESSDATA_PREFIX").ok().map(PathBuf::from) })
    }

    fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        // Its threads cost far more processor time than they save, and files are already read side by side.
        command.env_clear().env("OMP_THREAD_LIMIT", "1");
        if let Some(models) = &self.models {
            command.env("TESSDATA_PREFIX", models);
        }
        command
    }

    /// The options that make it use the models that are installed.
    fn options(&self) -> Result<[String; 4], Obstacle> {
        let listed = self.command().arg("--list-langs").stdin(Stdio::null()).output().map_err(not_started)?;
        let listed = String::from_utf8_lossy(&listed.stdout);
        let models: Vec<&str> = listed.lines().skip(1).map(str::trim).collect();
        let mut languages: Vec<&str> =
            models.iter().copied().filter(|model| !["osd", "snum", "equ"].contains(model)).collect();
        languages.sort_by_key(|language| *language != "eng");
        if languages.len() > MOST_LANGUAGES {
            languages.truncate(1);
        }
        if languages.is_empty() {
            return Err(Obstacle::Failed(
                "Tesseract has no language. Install one, such as `tesseract-ocr-eng`.".into(),
            ));
        }
        // Mode 1 also finds out which way up the page is.
        let mode = if models.contains(&"osd") { "1" } else { "3" };
        Ok(["-l".into(), languages.join("+"), "--psm".into(), mode.into()])
    }

    /// Gives each line of its table of words to `take`, which says whether there is time to go on.
    pub(super) fn run(&self, picture: &[u8], mut take: impl FnMut(&str) -> bool) -> Result<(), Obstacle> {
        let mut command = self.command();
        command.args(["stdin", "stdout"]).args(self.options()?).args(["-c", "tessedit_create_tsv=1"]);
        let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut process = piped.spawn().map_err(not_started)?;
        limit_memory(&process);
        let (Some(mut input), Some(output), Some(mut errors)) =
            (process.stdin.take(), process.stdout.take(), process.stderr.take())
        else {
            unreachable!("all three were piped");
        };
        let mut complaints = Vec::new();
        let is_whole = std::thread::scope(|scope| {
            // If either of these fails, the program has ended, and its status says why.
            scope.spawn(move || input.write_all(picture));
            scope.spawn(|| errors.read_to_end(&mut complaints));
            let is_whole = BufReader::new(output).lines().map_while(Result::ok).all(|line| take(&line));
            if !is_whole {
                process.kill().ok();
            }
            is_whole
        });
        let status = process.wait().map_err(not_started)?;
        match (is_whole, status.success()) {
            (false, _) => Err(Obstacle::OutOfTime),
            (true, true) => Ok(()),
            (true, false) => {
                let complaints = String::from_utf8_lossy(&complaints);
                let first = one_line(complaints.lines().next().unwrap_or(&status.to_string()));
                Err(Obstacle::Failed(format!(
                    "the picture is damaged or too large ({first}). Save it again, or smaller."
                )))
            }
        }
    }
}

fn not_started(cause: io::Error) -> Obstacle {
    Obstacle::Failed(format!("`tesseract` could not be run ({cause}). Install it again."))
}

/// A small file can hold a picture of any size. The limit is set before the program is given the picture.
#[cfg(target_os = "linux")]
fn limit_memory(process: &Child) {
    use rustix::process::{Pid, Resource, Rlimit, prlimit};
    const BYTES: Option<u64> = Some(2 << 30);
    // This fails only if the program has ended, or has a lower limit already.
    prlimit(Some(Pid::from_child(process)), Resource::As, Rlimit { current: BYTES, maximum: BYTES }).ok();
}

#[cfg(not(target_os = "linux"))]
fn limit_memory(_: &Child) {}
