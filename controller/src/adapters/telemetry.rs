//! The OpenTelemetry pipelines. Each sends from a thread of its own and drops what it cannot send, so none holds us up.

use std::time::Duration;

use opentelemetry::logs::LoggerProvider;
use opentelemetry::metrics::{Meter, MeterProvider};
use opentelemetry::{InstrumentationScope, KeyValue};
use opentelemetry_otlp::tonic_types::transport::ClientTlsConfig;
use opentelemetry_otlp::{LogExporter, MetricExporter, Protocol, SpanExporter, WithExportConfig, WithTonicConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::logs::{SdkLogger, SdkLoggerProvider};
use opentelemetry_sdk::metrics::{PeriodicReader, SdkMeterProvider};
use opentelemetry_sdk::trace::{BatchConfigBuilder, BatchSpanProcessor, SpanData, SpanProcessor};

use crate::error::{Context, Error, Result};
use crate::formats::config::TelemetrySettings;

/// The Squad SDK's, so that dashboards made for it work.
const SCOPE: &str = "squad-sdk";
const METRIC_INTERVAL: Duration = Duration::from_secs(30);
/// A run's spans come all at once, at its end.
const SPAN_QUEUE: usize = 16_384;

/// Where OTLP goes.
pub struct Collector {
    endpoint: String,
    grpc: bool,
}

pub struct Pipelines {
    pub meter: Meter,
    /// None without a collector.
    pub logger: Option<SdkLogger>,
    registry: prometheus::Registry,
    meters: SdkMeterProvider,
    remote: Option<(BatchSpanProcessor, SdkLoggerProvider)>,
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.trim().is_empty())
}

impl Collector {
    /// The environment wins over the settings, unless those switch telemetry off.
    pub fn find(settings: &TelemetrySettings) -> Result<Option<Self>> {
        let off = settings.enabled == Some(false)
            || variable("OTEL_SDK_DISABLED").is_some_and(|flag| flag.eq_ignore_ascii_case("true"));
        let Some(endpoint) = variable("OTEL_EXPORTER_OTLP_ENDPOINT").or(settings.endpoint.clone()).filter(|_| !off)
        else {
            return Ok(None);
        };
        let url = reqwest::Url::parse(&endpoint).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
        let url = url.ok_or_else(|| {
            Error::invalid("its endpoint is no http or https URL").with_hint("write one such as http://localhost:4317")
        })?;
        let grpc = match variable("OTEL_EXPORTER_OTLP_PROTOCOL").or(settings.protocol.clone()).as_deref() {
            None => url.port() != Some(4318),
            Some("grpc") => true,
            Some("http/protobuf" | "http") => false,
            Some(other) => {
                return Err(Error::invalid(format!("its protocol is {other}")).with_hint("use grpc or http/protobuf"));
            }
        };
        Ok(Some(Self { endpoint: endpoint.trim_end_matches('/').to_owned(), grpc }))
    }
}

/// The three exporters' builders have the same methods, and share no trait for choosing a transport.
macro_rules! exporter {
    ($kind:ty, $collector:expr, $path:literal) => {
        match $collector {
            Collector { endpoint, grpc: true } if endpoint.starts_with("https") => {
                let tls = ClientTlsConfig::new().with_native_roots();
                <$kind>::builder().with_tonic().with_tls_config(tls).with_endpoint(endpoint).build()
            }
            Collector { endpoint, grpc: true } => <$kind>::builder().with_tonic().with_endpoint(endpoint).build(),
            Collector { endpoint, .. } => {
                let builder = <$kind>::builder().with_http().with_protocol(Protocol::HttpBinary);
                builder.with_endpoint(format!("{endpoint}/v1/{}", $path)).build()
            }
        }
        .doing(concat!("set up the export of ", $path))?
    };
}

pub fn scope() -> InstrumentationScope {
    InstrumentationScope::builder(SCOPE).with_version(env!("CARGO_PKG_VERSION")).build()
}

impl Pipelines {
    /// For gRPC, it must be called inside a tokio runtime.
    pub fn new(collector: Option<&Collector>, federation: String) -> Result<Self> {
        let named = variable("OTEL_SERVICE_NAME").is_some()
            || variable("OTEL_RESOURCE_ATTRIBUTES").is_some_and(|list| list.contains("service.name="));
        let ours = [("squad.version", env!("CARGO_PKG_VERSION").to_owned()), ("squad.federation", federation)];
        let ours = ours.into_iter().chain((!named).then(|| ("service.name", SCOPE.to_owned())));
        let resource = Resource::builder().with_attributes(ours.map(|(key, value)| KeyValue::new(key, value))).build();
        let registry = prometheus::Registry::new();
        let scraped = opentelemetry_prometheus::exporter().with_registry(registry.clone()).scope_info_enabled(false);
        let mut meters = SdkMeterProvider::builder()
            .with_resource(resource.clone())
            .with_reader(scraped.build().doing("set up metrics")?);
        let mut remote = None;
        if let Some(collector) = collector {
            let mut reader = PeriodicReader::builder(exporter!(MetricExporter, collector, "metrics"));
            if variable("OTEL_METRIC_EXPORT_INTERVAL").is_none() {
                reader = reader.with_interval(METRIC_INTERVAL);
            }
            meters = meters.with_reader(reader.build());
            let batches = BatchConfigBuilder::default().with_max_queue_size(SPAN_QUEUE).build();
            let mut spans = BatchSpanProcessor::builder(exporter!(SpanExporter, collector, "traces"))
                .with_batch_config(batches)
                .build();
            spans.set_resource(&resource);
            let logs = SdkLoggerProvider::builder().with_resource(resource).with_batch_exporter(exporter!(
                LogExporter,
                collector,
                "logs"
            ));
            remote = Some((spans, logs.build()));
        }
        let (meters, logger) = (meters.build(), remote.as_ref().map(|(_, logs)| logs.logger_with_scope(scope())));
        Ok(Self { meter: meters.meter_with_scope(scope()), logger, registry, meters, remote })
    }

    pub fn send(&self, span: SpanData) {
        if let Some((spans, _)) = &self.remote {
            spans.on_end(span);
        }
    }

    pub fn prometheus(&self) -> Result<String> {
        prometheus::TextEncoder::new().encode_to_string(&self.registry.gather()).doing("write the metrics")
    }

    /// Blocks for as long as a dead collector takes to time out.
    pub fn flush(&self) {
        let Some((spans, logs)) = &self.remote else { return };
        for failure in
            [spans.force_flush(), logs.force_flush(), self.meters.force_flush()].into_iter().filter_map(Result::err)
        {
            tracing::warn!("some telemetry was not sent: {failure}");
        }
    }
}
