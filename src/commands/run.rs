//! `synapse run` and `synapse chat`: steps and questions go to standard error, and the response to standard output.

use std::io::IsTerminal;
use std::process::ExitCode;

use anyhow::{Result, bail};
use serde_json::{Map, Value, json};
use synapse_base::Code;
use synapse_base::json::plain;
use synapse_base::words::{shorten, spelt_out};

use super::knowledge::source_of;
use super::{items, print_line, printable, text};
use crate::cli::{Chat, Run};
use crate::client::{Client, is_refusal};

/// The input ended before the run did.
const LEFT_WAITING: u8 = 3;
const REFRESH_SECONDS: f64 = 0.5;

pub async fn run(client: &Client, options: Run) -> Result<ExitCode> {
    let is_own = options.resume.is_none();
    let run_id = match options.resume {
        Some(run_id) => run_id,
        None => {
            let inputs: Map<_, _> = options.inputs.into_iter().map(|(key, value)| (key, value.into())).collect();
            let start = json!({"orchestration_id": options.name, "message": options.message, "inputs": inputs, "wait_seconds": 0});
            text(&client.call("run_orchestration", start).await?["run_id"]).to_owned()
        }
    };
    eprintln!("Run {run_id}");
    see_through(client, &run_id, is_own).await
}

pub async fn chat(client: &Client, Chat { agent, message, mut session, user }: Chat) -> Result<ExitCode> {
    let next_line = || tokio::task::block_in_place(|| read_line("You"));
    let mut said = message.clone().or_else(next_line);
    while let Some(line) = said {
        if !line.trim().is_empty() {
            let say =
                json!({"agent": agent, "message": line, "session_id": session, "user_id": user, "wait_seconds": 0});
            let turn = client.call("chat_with_agent", say).await?;
            if session.replace(text(&turn["session_id"]).into()).is_none() {
                show(&format!("Session {} {}", text(&turn["session_id"]), text(&turn["warning"])));
            }
            let code = see_through(client, text(&turn["run_id"]), true).await?;
            if code != ExitCode::SUCCESS || message.is_some() {
                return Ok(code);
            }
        }
        said = next_line();
    }
    Ok(ExitCode::SUCCESS)
}

/// `is_own` if this command started it.
async fn see_through(client: &Client, run_id: &str, is_own: bool) -> Result<ExitCode> {
    let (mut shown, mut wakes_at, mut position) = (0, Value::Null, Value::Null);
    loop {
        let look = json!({"run_id": run_id, "cursor": shown.to_string(), "wait_seconds": REFRESH_SECONDS});
        let run = client.call("get_run", look).await?;
        let mut ended: Vec<_> = items(&run["steps"]).chain(items(&run["calls"])).collect();
        ended.sort_by_key(|record| record["number"].as_u64());
        shown += ended.len();
        // A chat's one step is its reply, which follows.
        let is_news =
            |record: &&Value| record["tool"].is_string() || (record["agent"].is_null() && run["session_id"].is_null());
        ended.into_iter().filter(is_news).for_each(show_step);
        match text(&run["status"]) {
            _ if !run["next_cursor"].is_null() => {}
            "completed" => {
                let response = text(&run["response"]);
                print_line(&if std::io::stdout().is_terminal() { printable(response) } else { response.into() });
                items(&run["citations"]).for_each(|citation| show(&source_of(citation)));
                items(&run["unresolved_citations"])
                    .for_each(|label| show(&format!("[{}] is in no search's results", text(label))));
                return Ok(ExitCode::SUCCESS);
            }
            "failed" => bail!("{}", text(&run["error"]["message"])),
            "cancelled" => bail!("The run was cancelled."),
            "paused" if is_own && run["human_input_required"]["other_approver"] == true => {
                eprintln!(
                    "The run waits for someone else's answer, in the console or with: synapse run --resume {run_id}"
                );
                return Ok(LEFT_WAITING.into());
            }
            "paused" if !answer(client, run_id, &run["human_input_required"]).await? => {
                eprintln!("\nThe run waits for an answer. Go on with: synapse run --resume {run_id}");
                return Ok(LEFT_WAITING.into());
            }
            "queued" if run["queue_position"] != position => {
                position = run["queue_position"].clone();
                eprintln!("Number {position} in line. The run goes on even if you leave.");
            }
            "running" if run["wakes_at"].is_string() && run["wakes_at"] != wakes_at => {
                wakes_at = run["wakes_at"].clone();
                eprintln!("Asleep until {}. The run goes on even if you leave.", text(&wakes_at));
            }
            _ => {}
        }
    }
}

fn show(line: &str) {
    eprintln!("{}", printable(&spelt_out(line)));
}

fn show_step(step: &Value) {
    let mark = match text(&step["status"]) {
        "failed" => '✗',
        "unconfirmed" => '?',
        _ => '✓',
    };
    let result = step.get("output").or(step.get("tool").and(step.get("error")));
    let result =
        result.map(|result| format!(": {}", shorten(&plain(result).replace('\n', " "), 80))).unwrap_or_default();
    show(&match step["tool"].as_str() {
        Some(tool) => format!("  {mark} {} called {tool}{result}", text(&step["agent"])),
        None => format!("{mark} {} ({}){result}", text(&step["step_name"]), text(&step["step_type"])),
    });
    if let Some(warning) = step["warning"].as_str() {
        // A failure that ends the run is shown at the end; one that it gets past, here.
        show(&format!("  {} {warning}", step["error"].as_str().unwrap_or("warning:")));
    }
}

/// False if the input ended first. After an answer that does not fit, the question is still open and comes again.
async fn answer(client: &Client, run_id: &str, question: &Value) -> Result<bool> {
    show(&format!("\n{}", text(&question["prompt"])));
    for (key, value) in question["context"].as_object().into_iter().flatten() {
        show(&format!("  {key}: {}", plain(value).replace('\n', "\n    ")));
    }
    if let Some(deadline) = question["deadline"].as_str() {
        show(&format!("  (closes at {deadline})"));
    }
    let Some(answer) = tokio::task::block_in_place(|| ask(question)) else { return Ok(false) };
    let arguments = json!({"run_id": run_id, "question_id": question["id"], "answer": answer, "wait_seconds": 0});
    match client.call(text(&question["tool"]), arguments).await {
        Err(error) if is_refusal(&error, &[Code::InvalidAnswer, Code::AlreadyAnswered]) => show(&error.to_string()),
        answered => _ = answered?,
    }
    Ok(true)
}

fn ask(question: &Value) -> Option<Value> {
    if question["kind"] == "model" {
        return read_line("\nThis step's model is `caller`, which here is you. Reply").map(Value::from);
    }
    if items(&question["fields"]).next().is_none() {
        return read_line("Answer").map(Value::from);
    }
    let mut answer = Map::new();
    for field in items(&question["fields"]) {
        let name = text(&field["name"]);
        // A script that pipes in a yes or a no has no reason to give.
        if question["kind"] == "approval" && name == "reason" && !std::io::stdin().is_terminal() {
            continue;
        }
        let hint = match text(&field["type"]) {
            "boolean" => "yes or no".into(),
            "choice" => items(&field["options"]).map(text).collect::<Vec<_>>().join(", "),
            "date" => "YYYY-MM-DD".into(),
            other => other.replace("string", "text"),
        };
        let optional = if field["required"] == true { "" } else { "; optional" };
        let label = field["label"].as_str().unwrap_or(name);
        answer.insert(name.into(), read_line(&format!("{label} ({hint}{optional})"))?.into());
    }
    Some(answer.into())
}

fn read_line(prompt: &str) -> Option<String> {
    eprint!("{}: ", printable(&spelt_out(prompt)));
    let line = std::io::stdin().lines().next()?.ok()?;
    if !std::io::stdin().is_terminal() {
        show(&line);
    }
    Some(line)
}
