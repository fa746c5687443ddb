use pgthaw_engine::Resources;

const MIB: u64 = 1 << 20;

#[test]
fn a_small_container_on_a_large_node_gets_few_threads() {
    let resources = Resources::within(64, Some(128 * MIB));
    assert_eq!(resources.jobs, 2);
    assert!(resources.memory_bytes <= 48 * MIB);
}

#[test]
fn without_a_limit_every_core_is_used() {
    assert_eq!(Resources::within(64, None).jobs, 64);
}
