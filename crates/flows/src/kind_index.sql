CREATE INDEX flows_by_kind ON flows (kind, number);
