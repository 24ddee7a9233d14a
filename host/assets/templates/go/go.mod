module plugins/my-scorers

go 1.24

require scorebox v0.0.0

replace scorebox => ./sdk
