use pgthaw_repository::{BlobRef, ReadPlan};
use pgthaw_testkit::for_seeds;

#[test]
fn a_plan_covers_every_blob_within_its_bounds() {
    for_seeds(300, |random| {
        let (request_bytes, gap_bytes) = (random.u64(1..50_000), random.u64(0..5_000));
        let mut blobs = Vec::new();
        for object in crate::packs(3) {
            let mut offset = 0;
            for _ in 0..random.u32(0..200) {
                let len = random.u32(1..1_000);
                blobs.extend((random.u8(..3) > 0).then_some(BlobRef {
                    object,
                    offset,
                    len,
                }));
                offset += len;
            }
        }
        random.shuffle(&mut blobs);
        let spare_bytes = random.u64(..100_000);
        let plan = ReadPlan::new(blobs.iter().copied(), request_bytes, gap_bytes, spare_bytes);

        for blob in &blobs {
            let holders = plan.requests.iter().filter(|request| {
                request.object == blob.object
                    && request.range.start <= blob.range().start
                    && blob.range().end <= request.range.end
            });
            assert_eq!(holders.count(), 1);
        }
        let wanted: u64 = blobs.iter().map(|blob| u64::from(blob.len)).sum();
        assert!((wanted..=wanted + spare_bytes.min(3 * wanted)).contains(&plan.bytes()));
        let longest = plan
            .requests
            .iter()
            .map(|request| request.range.end - request.range.start)
            .max();
        assert!(longest.unwrap_or(0) < request_bytes + gap_bytes + 1_000);
    });
}

#[test]
fn small_gaps_are_read_through_and_large_ones_are_not() {
    let object = crate::packs(1)[0];
    let blobs = [0, 110, 220, 1_000].map(|offset| BlobRef {
        object,
        offset,
        len: 100,
    });
    let ranges: Vec<_> = ReadPlan::new(blobs, 10_000, 50, 1_000)
        .requests
        .into_iter()
        .map(|request| request.range)
        .collect();
    assert_eq!(ranges, [0..320, 1_000..1_100]);
}
