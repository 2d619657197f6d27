CREATE INDEX bank_transfers_by_duration ON flows (kind, (ended_at - created_at)) WHERE kind = 'bank_transfer';
