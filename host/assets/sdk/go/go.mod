module scorebox

go 1.24
