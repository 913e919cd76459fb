//! The JSON message that announces a question or a failure.

use serde::Serialize;
use synapse_base::ids::RunId;
use synapse_base::words::shorten;
use synapse_engine::queues::Announcement;
use synapse_engine::runs::RunView;
use synapse_workflow::machine::QuestionKind;

const TEXT_CHARS: usize = 1_000;

#[derive(Serialize)]
pub(crate) struct Message {
    r#type: &'static str,
    timestamp: String,
    /// Chat services show this field.
    text: String,
    data: Data,
}

#[derive(Serialize)]
struct Data {
    run_id: RunId,
    orchestration_id: String,
    orchestration_name: String,
    url: String,
    #[serde(flatten)]
    news: News,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum News {
    Question { id: String, kind: QuestionKind, prompt: String },
    Error { step_id: String, message: String },
}

impl News {
    fn of(announcement: &Announcement, run: &RunView) -> Option<Self> {
        let Some(ticket) = announcement.question else {
            let failure = run.summary.failure.as_ref()?;
            let message = shorten(&failure.message, TEXT_CHARS);
            return Some(Self::Error { step_id: failure.step_id.clone(), message });
        };
        let open = run.questions.iter().find(|open| open.ticket == ticket)?;
        let prompt = shorten(&open.question.prompt, TEXT_CHARS);
        Some(Self::Question { id: open.id.clone(), kind: open.question.kind, prompt })
    }
}

impl Message {
    /// Returns `None` if the question has been closed, or the failed run has been retried.
    pub(crate) fn new(announcement: &Announcement, run: RunView, public_url: &str) -> Option<Self> {
        let news = News::of(announcement, &run)?;
        let name = run.head.definition_name;
        let (r#type, sentence) = match &news {
            News::Question { prompt, .. } => ("question.asked", format!("{name} asks: {prompt}")),
            News::Error { message, .. } => ("run.failed", format!("{name} failed: {message}")),
        };
        let url = format!("{public_url}/runs/{}", run.head.id);
        Some(Self {
            r#type,
            timestamp: announcement.at.to_string(),
            text: format!("{}\n{url}", escape_markup(&sentence)),
            data: Data {
                run_id: run.head.id,
                orchestration_id: run.head.definition_id,
                orchestration_name: name,
                url,
                news,
            },
        })
    }
}

/// Chat services read these three characters as markup.
fn escape_markup(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
