//! A real local control plane with a stand-in node.
