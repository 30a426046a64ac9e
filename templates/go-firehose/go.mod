module template-firehose

go 1.22

require hydrant v0.0.0

replace hydrant => "../../plugin-api/go"
