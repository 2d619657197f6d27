CREATE INDEX slow_bank_transfers ON flows (kind, ended_at, id, created_at)
    WHERE kind = 'bank_transfer' AND state = 'committed' AND ended_at - created_at > 86400000;
