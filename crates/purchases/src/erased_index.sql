CREATE INDEX customers_erased ON customers (id) WHERE id LIKE 'erased-%';
