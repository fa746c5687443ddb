//! Drives a cluster as a user does, with `kubectl` and `helm`. Run under `e2e/with-cluster.sh`.

mod kubectl;
mod operator;

pub use kubectl::{Namespace, condition, image, project_file};
pub use operator::{
    OPERATOR, install_operator, kill_operator, leader, operator_metrics, uninstall_operator,
};
