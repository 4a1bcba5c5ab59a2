CREATE TABLE emp (empid INT PRIMARY KEY, name VARCHAR(40), dept VARCHAR(20)) CHARSET utf8mb4;
INSERT INTO emp VALUES (1, 'first', 'sales'), (2, 'second, née deuxième', 'test'), (3, 'third', NULL);
