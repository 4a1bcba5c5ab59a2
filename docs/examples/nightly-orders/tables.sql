CREATE TABLE orders (id INT AUTO_INCREMENT PRIMARY KEY, placed DATETIME, total DECIMAL(9,2), note TEXT);
INSERT INTO orders (placed, total, note) VALUES
    ('2026-01-05 09:00', 19.90, 'gift'), ('2026-01-05 23:59', 5.00, NULL), ('2026-01-06 00:01', 250.00, NULL);
