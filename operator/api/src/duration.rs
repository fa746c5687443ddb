//! Lengths of time, as resources, annotations and flags all write them.

use std::time::Duration;

use k8s_openapi::jiff::{Span, SpanRelativeTo};

/// Reads `90s`, `1h30m`, `7d`, `2 weeks` and the like. A day has 24 hours.
pub fn parse_duration(text: &str) -> Option<Duration> {
    let span: Span = match text.trim() {
        "0" => Span::new(),
        text => text.parse().or_else(|_| text.to_lowercase().parse()).ok()?,
    };
    span.to_duration(SpanRelativeTo::days_are_24_hours())
        .ok()?
        .try_into()
        .ok()
}
