//! OpenTelemetry traces, sent over OTLP/HTTP if the usual settings name a collector.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::UNIX_EPOCH;

use opentelemetry::trace::{SpanContext, SpanId, TraceContextExt, TraceFlags, TraceId, TracerProvider};
use opentelemetry_otlp::{ExporterBuildError, SpanExporter};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::trace::{self, SdkTracerProvider, SpanData};
use synapse_base::Timestamp;
use synapse_base::ids::time_of;
use synapse_base::secret::sha256_hex;
use tracing::{Level, Span, Subscriber};
use tracing_opentelemetry::OpenTelemetrySpanExt;
use tracing_subscriber::Layer;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::registry::LookupSpan;

const NAME: &str = "synapse";

static IS_ON: AtomicBool = AtomicBool::new(false);

/// Dropping it sends the spans that still wait.
#[derive(Default)]
pub struct Traces(Option<SdkTracerProvider>);

impl Traces {
    pub fn from_environment() -> Result<Self, ExporterBuildError> {
        let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
        if !is_set("OTEL_EXPORTER_OTLP_ENDPOINT") && !is_set("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") {
            return Ok(Self(None));
        }
        let mut resource = Resource::builder();
        if !is_set("OTEL_SERVICE_NAME") {
            resource = resource.with_service_name(NAME);
        }
        let exporter = WithRoots(SpanExporter::builder().with_http().build()?);
        IS_ON.store(true, Ordering::Relaxed);
        let provider = SdkTracerProvider::builder().with_resource(resource.build()).with_batch_exporter(exporter);
        Ok(Self(Some(provider.build())))
    }

    pub(crate) fn layer<S: Subscriber + for<'a> LookupSpan<'a>>(&self) -> Option<impl Layer<S> + use<S>> {
        let layer = tracing_opentelemetry::layer().with_tracer(self.0.as_ref()?.tracer(NAME));
        Some(layer.with_location(false).with_threads(false).with_filter(Targets::new().with_target(NAME, Level::INFO)))
    }
}

impl Drop for Traces {
    fn drop(&mut self) {
        if let Some(provider) = &self.0 {
            _ = provider.shutdown();
        }
    }
}

/// A run's root span follows from its id. So a run is one trace over days and nodes, with nothing stored for it.
fn root_of(run_id: &str) -> SpanContext {
    let digits = sha256_hex(run_id);
    let trace = TraceId::from_hex(&digits[..32]).expect("it is hex");
    let span = SpanId::from_hex(&digits[32..48]).expect("it is hex");
    let is_remote = true;
    SpanContext::new(trace, span, TraceFlags::SAMPLED, is_remote, Default::default())
}

/// Makes `span` a child of the run's root span, if traces are on.
pub fn in_trace_of(run_id: &str, span: Span) -> Span {
    if IS_ON.load(Ordering::Relaxed) && !run_id.is_empty() {
        _ = span.set_parent(opentelemetry::Context::new().with_remote_span_context(root_of(run_id)));
    }
    span
}

/// The span named `run` marks a run's end. This exporter sends it as the root span, reaching back to the run's start.
#[derive(Debug)]
struct WithRoots(SpanExporter);

impl trace::SpanExporter for WithRoots {
    async fn export(&self, mut batch: Vec<SpanData>) -> OTelSdkResult {
        for span in batch.iter_mut().filter(|span| span.name == "run") {
            let Some(run_id) = span.attributes.iter().find(|pair| pair.key.as_str() == "run_id") else { continue };
            let run_id = run_id.value.as_str();
            span.span_context = root_of(&run_id);
            span.parent_span_id = SpanId::INVALID;
            span.parent_span_is_remote = false;
            if let Some(started_at) = time_of(&run_id) {
                span.start_time = UNIX_EPOCH + Timestamp(0).time_until(started_at);
            }
        }
        self.0.export(batch).await
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.0.set_resource(resource);
    }
}

/// Makes a span of a run's work. What is logged within it has the run's id, unless the log leaves out the span's
/// level.
#[macro_export]
macro_rules! run_span {
    ($level:ident, $name:literal, $run_id:expr) => {{
        let run_id: &str = $run_id;
        $crate::in_trace_of(run_id, tracing::span!(tracing::Level::$level, $name, run_id))
    }};
}
