DROP TABLE IF EXISTS orders;
CREATE TABLE orders (id INTEGER PRIMARY KEY, city TEXT, total REAL);
INSERT INTO orders (city, total) VALUES ('Oslo', 30), ('Porto', 12.5), ('Oslo', 8), ('Graz', 55);
