from django.http import HttpRequest, JsonResponse
from django.shortcuts import get_object_or_404
from rest_framework import pagination, viewsets

from django_snowflake.filters import SnowflakeFilterSet
from django_snowflake.rest_framework import SnowflakeModelSerializer

from .models import Order, OrderLine, Tag


class NewestFirst(pagination.CursorPagination):
    ordering = "-id"
    page_size = 20


class TagSerializer(SnowflakeModelSerializer):
    class Meta:
        model = Tag
        fields = ["id", "name"]


class OrderSerializer(SnowflakeModelSerializer):
    class Meta:
        model = Order
        fields = ["id", "invoice_number", "customer", "tags", "lines"]
        read_only_fields = ["lines"]


class OrderLineSerializer(SnowflakeModelSerializer):
    class Meta:
        model = OrderLine
        fields = ["id", "order", "product", "quantity"]


class OrderFilter(SnowflakeFilterSet):
    class Meta:
        model = Order
        fields = {
            "id": ["exact", "in", "gt", "timestamp__gte", "timestamp__lt", "timestamp__date"],
            "tags": ["exact"],
        }


class TagViewSet(viewsets.ModelViewSet):
    queryset = Tag.objects.all()
    serializer_class = TagSerializer
    pagination_class = NewestFirst


class OrderViewSet(viewsets.ModelViewSet):
    queryset = Order.objects.prefetch_related("tags", "lines")
    serializer_class = OrderSerializer
    pagination_class = NewestFirst
    filterset_class = OrderFilter


class OrderLineViewSet(viewsets.ModelViewSet):
    queryset = OrderLine.objects.all()
    serializer_class = OrderLineSerializer
    pagination_class = NewestFirst
    filterset_fields = ["order"]


def receipt(request: HttpRequest, pk: int) -> JsonResponse:
    order = get_object_or_404(Order, pk=pk)
    return JsonResponse({"order": str(order.pk), "placed": order.get_id_timestamp()})
