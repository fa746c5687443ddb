use std::time::Duration;

use pgthaw_repository::{LinkModel, Sample};

const MIB: f64 = 1024.0 * 1024.0;

/// Plays rounds of requests over an ideal link, and returns the last round's bytes a second.
fn play(model: &mut LinkModel, latency: f64, per_request: f64, whole_link: f64) -> f64 {
    let (mut now, mut throughput) = (Duration::ZERO, 0.0);
    for _ in 0..40 {
        let (requests, bytes) = (model.concurrency(), model.request_bytes());
        let alone = latency + bytes as f64 / per_request;
        let sharing = (requests as u64 * bytes) as f64 / whole_link;
        let answered = now + Duration::from_secs_f64(latency);
        let ended = now + Duration::from_secs_f64(alone.max(sharing));
        for _ in 0..requests {
            model.record(Sample {
                began: now,
                answered: Some(answered),
                ended,
                bytes,
                queued: true,
            });
        }
        throughput = (requests as u64 * bytes) as f64 / (ended - now).as_secs_f64();
        now = ended;
    }
    throughput
}

#[test]
fn a_distant_store_with_slow_connections_gets_many_of_them() {
    let mut model = LinkModel::default();
    let throughput = play(&mut model, 0.030, 80.0 * MIB, 3_000.0 * MIB);
    assert!(
        throughput > 0.8 * 3_000.0 * MIB,
        "{} MiB/s",
        throughput / MIB
    );
}

#[test]
fn concurrency_stops_growing_when_it_gains_nothing() {
    let mut model = LinkModel::default();
    play(&mut model, 0.001, 500.0 * MIB, 500.0 * MIB);
    assert!(model.concurrency() <= 32, "{}", model.concurrency());
}

#[test]
fn requests_and_gaps_grow_with_latency() {
    let (mut near, mut far) = (LinkModel::default(), LinkModel::default());
    play(&mut near, 0.0005, 200.0 * MIB, f64::MAX);
    play(&mut far, 0.050, 200.0 * MIB, f64::MAX);
    assert!(far.request_bytes() >= 8 * near.request_bytes());
    assert!(far.gap_bytes() >= 8 * near.gap_bytes());
}

#[test]
fn throttling_halves_concurrency_once_for_requests_made_together() {
    let mut model = LinkModel::default();
    let (before, second) = (model.concurrency(), Duration::from_secs(1));
    for _ in 0..before {
        model.throttled(Duration::ZERO, second);
    }
    assert_eq!(model.concurrency(), before / 2);
    for round in 2..20 {
        model.throttled(second * round, second * round);
    }
    assert_eq!(model.concurrency(), 1);
}
