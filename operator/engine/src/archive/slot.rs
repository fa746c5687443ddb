//! Keeps the source's slot at what is stored, without ever becoming a synchronous standby.

use pgthaw_postgres::{
    Acknowledger, Connection, Dsn, Lsn, Replication, SlotName, Timeline, WalStream,
};
use pgthaw_repository::{Catalog, Repository, Store};

use super::Options;
use crate::{Error, Result};

fn default_name(catalog: &Catalog) -> Result<SlotName> {
    Ok(format!("pgthaw_archive_{}", catalog.id().simple()).parse()?)
}

/// Returns the slot's name, and whether it was there. The store is needed only for a default name.
pub async fn drop_slot(
    open: impl FnOnce() -> pgthaw_repository::Result<Store>,
    source: &Dsn,
    name: Option<SlotName>,
) -> Result<(SlotName, bool)> {
    let name = match name {
        Some(name) => name,
        None => default_name(&Repository::open(open()?).await?.1)?,
    };
    let existed = Replication::connect(source).await?.drop_slot(&name).await?;
    Ok((name, existed))
}

pub(super) struct Slot {
    name: SlotName,
    /// Moves the slot where reporting a flush could make commits wait.
    sql: Option<Connection>,
}

impl Slot {
    pub async fn prepare(
        control: &mut Replication,
        catalog: &Catalog,
        options: &Options,
    ) -> Result<Self> {
        let name = options
            .slot
            .clone()
            .map_or_else(|| default_name(catalog), Ok)?;
        if !options.accept_unbounded_slot
            && control.show::<String>("max_slot_wal_keep_size").await? == "-1"
        {
            return Err(Error::UnboundedSlot);
        }
        let mut sql = None;
        if control.could_be_synchronous().await? {
            let dsn = control.dsn();
            let connected = Connection::connect(&dsn, dsn.database().or(Some("postgres"))).await;
            sql = Some(connected.map_err(|error| match error.is_permanent() {
                true => Error::WouldBeSynchronous(error),
                false => error.into(),
            })?);
        }
        if let Some(sql) = &mut sql {
            sql.examine_slot(&name).await?;
        }
        control.ensure_slot(&name).await?;
        Ok(Self { name, sql })
    }

    pub async fn stream(
        &self,
        control: &mut Replication,
        timeline: Timeline,
        from: Lsn,
    ) -> Result<WalStream> {
        Ok(match self.sql {
            None => control.stream_through(&self.name, timeline, from).await?,
            // SQL cannot move a slot that a stream is using.
            Some(_) => {
                let second = control.connect_again().await?;
                second.stream_wal(None, timeline, from).await?
            }
        })
    }

    pub async fn advance(
        &mut self,
        to: Lsn,
        control: &mut Replication,
        stream: &Acknowledger,
    ) -> Result<()> {
        match &mut self.sql {
            Some(sql) => sql.advance_slot(&self.name, to).await?,
            None if control.could_be_synchronous().await? => {
                return Err(Error::ArchiverInterrupted(
                    "synchronous_standby_names has changed",
                ));
            }
            None => stream.acknowledge(to),
        }
        Ok(())
    }
}
