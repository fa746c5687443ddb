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
fn concurrency_stays_near_a_stores_limit_though_it_also_refuses_at_random() {
    for limit in [4, 8, 100] {
        let (mut model, mut random) = (LinkModel::default(), fastrand::Rng::with_seed(1));
        let (mut served, mut refused, rounds) = (0, 0, 400);
        for round in 0..rounds {
            let began = Duration::from_secs(round);
            for request in 0..model.concurrency() {
                if request >= limit || random.u8(..50) == 0 {
                    refused += 1;
                    model.throttled();
                } else {
                    served += 1;
                    let ended = began + Duration::from_secs(1);
                    model.record(Sample {
                        began,
                        answered: Some(began),
                        ended,
                        bytes: 1 << 20,
                        queued: true,
                    });
                }
            }
        }
        assert!(
            served > limit * rounds as usize * 7 / 10,
            "{served} at {limit}"
        );
        assert!(refused < served / 6, "{refused} at {limit}");
    }
}

#[test]
fn a_store_that_refuses_everything_gets_one_request_at_a_time() {
    let mut model = LinkModel::default();
    (0..20).for_each(|_| model.throttled());
    assert_eq!(model.concurrency(), 1);
}
