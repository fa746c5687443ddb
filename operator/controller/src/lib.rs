//! The operator: turns resources into Jobs, and Jobs into status.
