module hydrant

go 1.22
