//! Lets the source recycle the WAL that a running backup has received.

use pgthaw_postgres::{Acknowledger, Dsn, Lsn, Replication, WalSegmentSize};
use tokio::sync::watch;

/// Each step costs a connection.
const STEP_SEGMENTS: u64 = 8;

/// Moves the backup's slot, which the source would otherwise give up at `max_slot_wal_keep_size`.
/// The WAL need not be stored yet: a backup that fails publishes nothing.
pub(super) async fn follow(
    source: &Dsn,
    stream: Acknowledger,
    mut received: watch::Receiver<Lsn>,
    segment_size: WalSegmentSize,
) -> ! {
    loop {
        let due = received.borrow().plus(STEP_SEGMENTS * segment_size.bytes());
        if received.wait_for(|lsn| *lsn >= due).await.is_err() {
            std::future::pending::<()>().await;
        }
        // Asked anew each time, since the setting can change while a backup runs.
        let ask = async {
            Replication::connect(source)
                .await?
                .could_be_synchronous()
                .await
        };
        match ask.await {
            Ok(false) => stream.acknowledge(*received.borrow()),
            Ok(true) => {}
            Err(error) => tracing::debug!("the backup's slot stays where it is: {error}"),
        }
    }
}
